#ifndef DROVER_SCHEDULER_INTERNAL_MONITOR_CURRENT_TASK_H_
#define DROVER_SCHEDULER_INTERNAL_MONITOR_CURRENT_TASK_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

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

  // `name` may be null. Otherwise it must live until End, whose lock waits for
  // any Look that is copying it.
  void Begin(const std::string* name, Nanos start) {
    name_ = name;
    // Release: publishes `name_` to the acquire in Look.
    start_.store(start, std::memory_order_release);
  }
  void End() {
    const std::lock_guard lock(lock_);
    start_.store(kNever, std::memory_order_relaxed);
  }

  // Describes the task of a busy worker. `step` is its Worker::steps, which
  // shows whether this is still the task that the previous call saw.
  RunningTask Look(int64_t step) {
    const std::lock_guard lock(lock_);
    const Nanos start = start_.load(std::memory_order_acquire);
    const Nanos now = Now();
    if (std::exchange(seen_step_, step) != step) first_seen_ = now;
    const bool exact = start != kNever;
    return {
        .name = exact && name_ != nullptr ? *name_ : "",
        .worker = worker_,
        .thread_id = thread_id_,
        .running_for = absl::Nanoseconds(now - (exact ? start : first_seen_)),
        .exact = exact,
        .serial = step};
  }

 private:
  SpinLock lock_;
  int worker_ = 0;
  int thread_id_ = 0;
  Atomic<Nanos> start_{kNever};
  const std::string* name_ = nullptr;  // Valid unless `start_` is kNever.
  int64_t seen_step_ = -1;
  Nanos first_seen_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_CURRENT_TASK_H_
