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

// `now` is on a monotonic clock, and positive.
template <class P>
concept SheddingPolicy =
    ShedsByTask<P> ||
    requires(P& policy, absl::Duration waited, absl::Duration now) {
      { policy.ShouldShed(waited, now) } -> std::same_as<bool>;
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
  explicit ShedByDelay(absl::Duration target = absl::Milliseconds(5),
                       absl::Duration interval = absl::Milliseconds(100))
      : target_(target), interval_(interval) {}

  ShedByDelay(const ShedByDelay& other)
      : ShedByDelay(other.target_, other.interval_) {}

  bool ShouldShed(absl::Duration waited, absl::Duration now) {
    int64_t since = slow_since_.load(std::memory_order_relaxed);
    if (waited <= target_) {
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
    return waited > 2 * target_ && now - absl::Nanoseconds(since) >= interval_;
  }

 private:
  const absl::Duration target_;
  const absl::Duration interval_;
  // When the current run of tasks that waited longer than `target_` began. Zero
  // if the latest task did not wait that long.
  std::atomic<int64_t> slow_since_{0};
  std::atomic<int64_t> last_slow_{0};
};

}  // namespace drover

#endif  // DROVER_POLICIES_SHEDDING_H_
