// Readers of a future that are neither tasks nor Drover's coroutines.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_CALLBACK_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_CALLBACK_H_

#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/base/stop_token.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/value_storage.h"

namespace drover::internal {

// Calls `body` on a thread that has just made a future ready. That thread may
// be in the middle of a task, whose executor and context `body` must not take
// for its own. An error that it returns goes to that task's error handler.
void RunCallback(absl::FunctionRef<absl::Status()> body);

// The listener behind Future::OnReady. It deletes itself once it has been told.
template <class T, class F>
class Callback final : private Listener {
 public:
  explicit Callback(F f) : f_(std::move(f)) {}

  void Follow(const Ref<FutureCore>& input, const std::stop_token& stop) {
    if (stop.stop_possible()) on_stop_.emplace(stop, CancelInput{input});
    if (!input->Listen(*this)) OnReady(*input);
  }

 private:
  struct CancelInput {
    // The copy is needed, since cancelling may destroy this object.
    void operator()() const { Ref<FutureCore>(input)->Cancel(); }

    Ref<FutureCore> input;
  };

  void OnReady(FutureCore& input) override {
    on_stop_.reset();
    RunCallback([&] {
      absl::Status status = CatchAsStatus([&] {
        return CallAndKeep(
            f_, [](auto&& /*value*/) {},
            MakeResult<T>(input.TakeOutcome().status, input));
      });
      input.DiscardResult();
      delete this;
      return status;
    });
  }

  F f_;
  std::optional<std::stop_callback<CancelInput>> on_stop_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_CALLBACK_H_
