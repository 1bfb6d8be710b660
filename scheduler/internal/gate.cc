#include "drover/scheduler/internal/gate.h"

#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/backoff.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/deadline.h"
#include "drover/runtime/task.h"

namespace drover::internal {

absl::Status Gate::WaitToEnter(Task& task, Nanos deadline) {
  ++waiters_;
  Attempt attempt;
  room_.Await(
      [&] {
        attempt = TryEnter(task, /*over_bound=*/false);
        return attempt.has_value();
      },
      deadline);
  // One waiter is woken at a time, so that a thousand do not wake for one slot.
  // The next must take over the watch, and there may be room for it too.
  if (--waiters_ > 0) room_.PassOn();
  return std::move(attempt).value_or(refusal_);
}

absl::Status GateOverflow::RunInCaller() {
  if (!task_) return absl::OkStatus();
  if (!rules_.may_run_here) return Refusal();
  ran_in_caller_ = true;
  rules_.run_here();
  return absl::OkStatus();
}

absl::Status GateOverflow::ReplaceOldest() {
  for (Backoff backoff; task_; backoff.Wait()) {
    Attempt attempt = gate_.ReplaceOldest(task_);
    if (!attempt) attempt = gate_.TryEnter(task_, /*over_bound=*/false);
    if (attempt) return *std::move(attempt);
  }
  return absl::OkStatus();
}

absl::Status GateOverflow::WaitForRoom(absl::Duration timeout) {
  if (!task_) return absl::OkStatus();
  if (rules_.may_wait) return gate_.WaitToEnter(task_, DeadlineIn(timeout));
  return gate_.TryEnter(task_, rules_.may_exceed).value_or(Refusal());
}

Task GateOverflow::TakeTask() {
  if (task_) taken_ = true;
  return std::move(task_);
}

}  // namespace drover::internal
