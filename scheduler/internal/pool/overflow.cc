#include "drover/scheduler/internal/pool/overflow.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/futex.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/task.h"

namespace drover::internal {

namespace {

// How many more tasks this thread may put over `limit` without waiting, after
// it was found in a cycle of waits. Searching for the cycle again for each task
// would be too slow.
struct Allowance {
  const CapacityLimit* limit = nullptr;
  int tasks = 0;
};
constinit thread_local Allowance deadlock_allowance;

// Sleeps for a while if `ahead`, the number of queued tasks, is large. Waking a
// blocked submitter for each place that frees up would cost the workers a
// system call every few tasks. So the submitter first sleeps, for less time
// than any pool could need to empty that queue, and then fills many places at
// once.
void StayAway(int64_t ahead, Nanos deadline) {
  constexpr Nanos kQuickestTask = 10;
  if (ahead < 8'192) return;
  const FutexWord nobody_wakes{0};
  const Nanos pause = kQuickestTask * std::min<int64_t>(ahead, 100'000);
  FutexWait(nobody_wakes, 0, std::min(deadline, Now() + pause));
}

}  // namespace

bool CapacityLimit::WaitForRoom(absl::FunctionRef<bool()> done,
                                const RoomWait& wait) {
  if (deadlock_allowance.limit == this && deadlock_allowance.tasks > 0) {
    --deadlock_allowance.tasks;
    return false;
  }
  const FreshNesting nesting;
  // A pool with little or no queue is often full for only a moment.
  if (wait.ahead && *wait.ahead < 64 && wait.deadline > Now() &&
      this_thread.spinner.SpinUntil(done)) {
    return true;
  }
  const auto no_other_edges = [](WaitEdges& /*edges*/) {};
  const auto interrupt = [this] { room_.NotifyLine(); };
  for (int64_t ahead = wait.ahead.value_or(0);; ahead = 0) {
    RemoveExpired();
    const Nanos expiry = next_expiry();
    const ScopedWait listed(no_other_edges, &board_, interrupt);
    if (this_thread.board != nullptr &&
        this_thread.board->waiting() > wait.most_waiting) {
      return false;
    }
    const Nanos until = std::min(wait.deadline, expiry);
    if (!listed.deadlocked()) StayAway(ahead, until);
    bool finished = false;
    room_.AwaitInLine(
        [&] {
          return (finished = done()) || listed.deadlocked() ||
                 next_expiry() < expiry;
        },
        until);
    if (finished) return true;
    if (listed.deadlocked()) {
      deadlock_allowance = {this, kOverBoundAllowance};
      return false;
    }
    if (Now() >= wait.deadline) return true;
  }
}

absl::Status PoolOverflow::RunInCaller() {
  if (!task_) return absl::OkStatus();
  if (!rules_.may_run_here) return Refusal();
  AdmitResult result = rules_.run_here();
  if (!result) return WaitForRoom(absl::InfiniteDuration());
  ran_in_caller_ = result->ok();
  return *std::move(result);
}

absl::Status PoolOverflow::ReplaceOldest() {
  // A continuation must not evict: the evicted task may have a continuation
  // too, and so on through the whole queue.
  if (!rules_.may_evict) return WaitForRoom(absl::ZeroDuration());
  // For the same reason, a task must not evict if it was submitted from the
  // on_drop or the destructor of an evicted task.
  static constinit thread_local bool evicting = false;
  if (task_ && evicting) {
    return limit_.TryEnter(task_, /*over_bound=*/false).value_or(Refusal());
  }
  const absl::Cleanup done = [outer = std::exchange(evicting, true)] {
    evicting = outer;
  };
  for (Backoff backoff; task_; backoff.Wait()) {
    AdmitResult attempt = limit_.ReplaceOldest(task_);
    if (!attempt) attempt = limit_.TryEnter(task_, /*over_bound=*/false);
    if (attempt) return *std::move(attempt);
  }
  return absl::OkStatus();
}

absl::Status PoolOverflow::WaitForRoom(absl::Duration timeout) {
  if (!task_) return absl::OkStatus();
  AdmitResult result;
  const auto answered = [&] {
    result = limit_.TryEnter(task_, /*over_bound=*/false);
    return result.has_value();
  };
  std::optional<RoomWait> wait = rules_.plan_wait();
  if (wait) wait->deadline = std::min(wait->deadline, DeadlineIn(timeout));
  if (!wait || !limit_.WaitForRoom(answered, *wait)) {
    result = limit_.TryEnter(task_, /*over_bound=*/true);
  }
  return std::move(result).value_or(Refusal());
}

Task PoolOverflow::TakeTask() {
  if (task_) taken_ = true;
  return std::move(task_);
}

}  // namespace drover::internal
