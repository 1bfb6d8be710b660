#include "drover/runtime/internal/future/callback.h"

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/task/context.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/outcome.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

void RunCallback(absl::FunctionRef<absl::Status()> body) {
  bool ran = false;
  const auto run = [&] {
    ran = true;
    const RunScope scope(nullptr, nullptr);
    return body();
  };
  const auto report = [](const absl::Status& error) {
    if (!error.ok()) SinkFor(RunScope::CurrentExecutor())->Report(error);
  };
  const auto run_and_report = [&] {
    report(RunWithoutContext(run));
    if (!ran) report(run());  // A context hook threw.
  };
  if (this_thread.executor == nullptr) return run_and_report();
  this_thread.executor->RunUnqueued(run_and_report);
}

void CancelOnStop::Release() {
  if (state_.exchange(State::kReleased) != State::kCancelling) delete this;
}

void CancelOnStop::Call::operator()() const {
  State idle = State::kIdle;
  if (!self->state_.compare_exchange_strong(idle, State::kCancelling)) return;
  self->future_->Cancel();
  if (self->state_.exchange(State::kIdle) == State::kReleased) delete self;
}

}  // namespace drover::internal
