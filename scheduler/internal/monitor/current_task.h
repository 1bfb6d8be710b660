#ifndef DROVER_SCHEDULER_INTERNAL_MONITOR_CURRENT_TASK_H_
#define DROVER_SCHEDULER_INTERNAL_MONITOR_CURRENT_TASK_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/scheduler/snapshot.h"

namespace drover::internal {

// What one worker is running, for snapshots. The worker writes here only for
// tasks that it times. Thread-safe.
class CurrentTask {
 public:
  void SetThread(int worker, int thread_id) {
    const std::lock_guard lock(lock_);
    worker_ = worker;
    thread_id_ = thread_id;
  }

  // Tasks in a row often have the same name, and then take no lock. A new name
  // is set under the lock, after one task's End and before the next one's start
  // is stored. So Look never pairs a name with another task's start.
  void Begin(absl::string_view name, Nanos start) {
    if (name != name_) Rename(name);
    start_.store(start, std::memory_order_relaxed);
  }
  void End() { start_.store(kNever, std::memory_order_relaxed); }

  // Describes the task of a busy worker. `step` is its Worker::steps, which
  // shows whether this is still the task that the previous call saw.
  RunningTask Look(int64_t step) {
    const std::lock_guard lock(lock_);
    const Nanos start = start_.load(std::memory_order_relaxed);
    const Nanos now = Now();
    if (std::exchange(seen_step_, step) != step) first_seen_ = now;
    const bool exact = start != kNever;
    return {
        .name = exact ? name_ : "",
        .worker = worker_,
        .thread_id = thread_id_,
        .running_for = absl::Nanoseconds(now - (exact ? start : first_seen_)),
        .exact = exact,
        .serial = step};
  }

 private:
  void Rename(absl::string_view name) {
    const std::lock_guard lock(lock_);
    if (!TryAllocate([&] { name_.assign(name.data(), name.size()); }))
      name_.clear();
  }

  SpinLock lock_;
  int worker_ = 0;
  int thread_id_ = 0;
  Atomic<Nanos> start_{kNever};
  std::string name_;  // That of the latest task that was timed.
  int64_t seen_step_ = -1;
  Nanos first_seen_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_CURRENT_TASK_H_
