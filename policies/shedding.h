// Whether a task that has waited for a thread is still worth running.
//
// A pool with a shedding policy asks it as each task's turn comes, on several
// workers at once. A task that is shed fails with kResourceExhausted. Timers,
// continuations, resumptions, posted tasks and tasks of high priority are never
// shed.
//
// To time its tasks, such a pool makes an allocation for each task. By
// default a pool has no shedding policy.

#ifndef DROVER_POLICIES_SHEDDING_H_
#define DROVER_POLICIES_SHEDDING_H_

#include "drover/runtime/internal/base/standard.h"

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstdint>

#include "absl/time/time.h"
#include "drover/runtime/task_info.h"

namespace drover {

// A policy that also looks at the task.
template <class P>
concept ShedsByTask = requires(P& policy, absl::Duration waited,
                               absl::Duration now, const TaskInfo& task) {
  { policy.ShouldShed(waited, now, task) } -> std::same_as<bool>;
};

// `now` is on a monotonic clock, and positive. It may have been read a little
// before the call, so it may be less than in an earlier call.
template <class P>
concept SheddingPolicy =
    ShedsByTask<P> ||
    requires(P& policy, absl::Duration waited, absl::Duration now) {
      { policy.ShouldShed(waited, now) } -> std::same_as<bool>;
    };

// How long one task ran, and how many threads its pool had.
struct TimedRun {
  absl::Duration time;
  int threads;
};

// A policy that is also told of runs: of every long one, and a sample of the
// rest. Several workers may call it at once.
template <class P>
concept ShedsByRunTime = requires(P& policy, const TimedRun& run) {
  { policy.NoteRun(run) } noexcept;
};

// Keeps a standing queue from forming, after the idea of CoDel.
//
// A burst is let through, however long its tasks wait. But if no task has
// started within `target` of its submission for a whole `interval`, the queue
// is a standing one. Tasks that have waited for over twice `target` are then
// shed, until some task starts within `target` again. The remaining tasks are
// served promptly, rather than all of them late.
class ShedByDelay {
 public:
  // The target follows the tasks' mean run time, since even a pool that keeps
  // up has waits of that order. It is at least 5 ms, and is longer on a pool of
  // few threads. The interval is twenty times the target.
  ShedByDelay()
      : ShedByDelay(kLeastTarget, absl::ZeroDuration(), /*follows=*/true) {}

  // A target that stays as it is.
  explicit ShedByDelay(absl::Duration target,
                       absl::Duration interval = absl::Milliseconds(100))
      : ShedByDelay(target, interval, /*follows=*/false) {}

  ShedByDelay(const ShedByDelay& other)
      : ShedByDelay(other.target_, other.interval_, other.follows_) {}

  // Workers may overwrite each other's updates, which only loses a sample.
  void NoteRun(const TimedRun& run) noexcept {
    if (!follows_) return;
    // At 85% load, a wait is about seven run times divided by the threads.
    constexpr double kEnoughThreads = 16;
    constexpr int64_t kRunsRemembered = 32;
    const int64_t wanted = absl::ToInt64Nanoseconds(
        run.time * std::max(kEnoughThreads / std::max(run.threads, 1), 1.0));
    const int64_t mean = followed_.load(std::memory_order_relaxed);
    followed_.store(
        mean == 0 ? wanted : mean + (wanted - mean) / kRunsRemembered,
        std::memory_order_relaxed);
  }

  bool ShouldShed(absl::Duration waited, absl::Duration now) {
    const absl::Duration target = std::max(
        target_, absl::Nanoseconds(followed_.load(std::memory_order_relaxed)));
    int64_t since = slow_since_.load(std::memory_order_relaxed);
    if (waited <= target) {
      if (since != 0) slow_since_.store(0, std::memory_order_relaxed);
      return false;
    }
    // If this task was submitted after the previous one started, the queue was
    // empty in between, so the interval starts again.
    const int64_t nanos = absl::ToInt64Nanoseconds(now);
    const int64_t last = last_slow_.exchange(nanos, std::memory_order_relaxed);
    if (since == 0 || now - waited > absl::Nanoseconds(last)) {
      since = nanos;
      slow_since_.store(since, std::memory_order_relaxed);
    }
    const absl::Duration interval =
        follows_ ? kTargetsPerInterval * target : interval_;
    return waited > 2 * target && now - absl::Nanoseconds(since) >= interval;
  }

 private:
  static constexpr absl::Duration kLeastTarget = absl::Milliseconds(5);
  static constexpr int kTargetsPerInterval = 20;

  ShedByDelay(absl::Duration target, absl::Duration interval, bool follows)
      : target_(target), interval_(interval), follows_(follows) {}

  const absl::Duration target_;
  const absl::Duration interval_;  // Unused if `follows_`.
  const bool follows_;
  // These are in nanoseconds. The first is the target that the runs call for.
  std::atomic<int64_t> followed_{0};
  // When the current run of tasks that waited longer than the target began.
  // Zero if the latest task did not wait that long.
  std::atomic<int64_t> slow_since_{0};
  std::atomic<int64_t> last_slow_{0};
};

}  // namespace drover

#endif  // DROVER_POLICIES_SHEDDING_H_
