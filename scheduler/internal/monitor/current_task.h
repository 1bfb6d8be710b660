#ifndef DROVER_SCHEDULER_INTERNAL_MONITOR_CURRENT_TASK_H_
#define DROVER_SCHEDULER_INTERNAL_MONITOR_CURRENT_TASK_H_

#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/scheduler/snapshot.h"

namespace drover::internal {

// What one worker is running, for snapshots. The worker writes here only for
// tasks that it times. Thread-safe.
class CurrentTask {
 public:
  struct Timed {
    const std::string* name = nullptr;
    Nanos start = kNever;
  };

  void SetThread(int worker, int thread_id) {
    const std::lock_guard lock(lock_);
    worker_ = worker;
    thread_id_ = thread_id;
  }

  void Set(Timed task) {
    const std::lock_guard lock(lock_);
    timed_ = task;
  }

  // Describes the task of a busy worker. `step` is its Worker::steps, which
  // shows whether this is still the task that the previous call saw.
  RunningTask Look(int64_t step) {
    const std::lock_guard lock(lock_);
    const Nanos now = Now();
    if (std::exchange(seen_step_, step) != step) first_seen_ = now;
    const bool exact = timed_.start != kNever;
    return {.name = timed_.name != nullptr ? *timed_.name : "",
            .worker = worker_,
            .thread_id = thread_id_,
            .running_for =
                absl::Nanoseconds(now - (exact ? timed_.start : first_seen_)),
            .exact = exact,
            .serial = step};
  }

 private:
  SpinLock lock_;
  int worker_ = 0;
  int thread_id_ = 0;
  Timed timed_;
  int64_t seen_step_ = -1;
  Nanos first_seen_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_CURRENT_TASK_H_
