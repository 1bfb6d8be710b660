#include "drover/scheduler/internal/gate.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/backoff.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/deadline.h"
#include "drover/runtime/internal/futex.h"
#include "drover/runtime/internal/thread_context.h"
#include "drover/runtime/task.h"

namespace drover::internal {

absl::Status Gate::WaitToEnter(Task& task, Nanos deadline,
                               std::optional<int64_t> ahead) {
  Attempt attempt;
  const auto answered = [&] {
    attempt = TryEnter(task, /*over_bound=*/false);
    return attempt.has_value();
  };
  // A pool with little or no queue is often full for only a moment.
  const bool soon = ahead && *ahead < 64 && deadline > Now();
  // Behind a long one, coming back for each place would cost the workers a
  // system call every few tasks. So first stay away, for less time than any
  // pool could empty that queue in, and then fill many places at once.
  if (ahead && *ahead >= 8'192) {
    constexpr Nanos kQuickestTask = 10;
    const FutexWord nobody_wakes{0};
    FutexWait(nobody_wakes, 0,
              std::min(deadline, Now() + kQuickestTask * std::min<int64_t>(
                                                             *ahead, 100'000)));
  }
  if (!(soon && this_thread.spinner.SpinUntil(answered)))
    room_.AwaitInLine(answered, deadline);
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
  // What is evicted may have a continuation too, and so on through the queue.
  if (!rules_.may_evict) return WaitForRoom(absl::ZeroDuration());
  // Likewise it may submit from its on_drop or its destructor.
  static constinit thread_local bool evicting = false;
  if (task_ && evicting) {
    return gate_.TryEnter(task_, /*over_bound=*/false).value_or(Refusal());
  }
  const absl::Cleanup done = [outer = std::exchange(evicting, true)] {
    evicting = outer;
  };
  for (Backoff backoff; task_; backoff.Wait()) {
    Attempt attempt = gate_.ReplaceOldest(task_);
    if (!attempt) attempt = gate_.TryEnter(task_, /*over_bound=*/false);
    if (attempt) return *std::move(attempt);
  }
  return absl::OkStatus();
}

absl::Status GateOverflow::WaitForRoom(absl::Duration timeout) {
  if (!task_) return absl::OkStatus();
  if (rules_.may_wait)
    return gate_.WaitToEnter(
        task_, std::min(DeadlineIn(timeout), rules_.wait_until), rules_.ahead);
  return gate_.TryEnter(task_, rules_.may_exceed).value_or(Refusal());
}

Task GateOverflow::TakeTask() {
  if (task_) taken_ = true;
  return std::move(task_);
}

}  // namespace drover::internal
