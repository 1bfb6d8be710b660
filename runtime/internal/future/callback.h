// Readers of a future that are neither tasks nor Drover's coroutines.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_CALLBACK_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_CALLBACK_H_

#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/base/stop_token.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Calls `body` on a thread that has just made a future ready. That thread may
// be in the middle of a task, whose executor and context `body` must not take
// for its own. An error that it returns goes to that task's error handler.
void RunCallback(absl::FunctionRef<absl::Status()> body);

// Cancels a future on a stop request, until it is released.
//
// Destroying a std::stop_callback waits for a call that is under way, and
// cancelling runs users' code, which may want a lock that the releasing thread
// holds. So if a call is under way, it is that call which destroys this object.
class CancelOnStop {
 public:
  CancelOnStop(Ref<FutureCore> future, const std::stop_token& stop)
      : future_(std::move(future)), on_stop_(stop, Call{this}) {}

  void Release();

 private:
  enum class State : uint8_t { kIdle, kCancelling, kReleased };

  struct Call {
    void operator()() const;

    CancelOnStop* self;
  };

  const Ref<FutureCore> future_;
  Atomic<State> state_{State::kIdle};
  const std::stop_callback<Call> on_stop_;
};

// The listener behind Future::OnReady. It deletes itself once it has been told.
template <class T, class F>
class Callback final : private Listener {
 public:
  explicit Callback(F f) : f_(std::move(f)) {}

  void Follow(const Ref<FutureCore>& input, const std::stop_token& stop) {
    if (stop.stop_possible()) on_stop_ = new CancelOnStop(input, stop);
    if (!input->Listen(*this)) OnReady(*input);
  }

 private:
  void OnReady(FutureCore& input) override {
    if (on_stop_ != nullptr) on_stop_->Release();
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
  CancelOnStop* on_stop_ = nullptr;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_CALLBACK_H_
