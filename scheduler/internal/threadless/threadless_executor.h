#ifndef DROVER_SCHEDULER_INTERNAL_THREADLESS_THREADLESS_EXECUTOR_H_
#define DROVER_SCHEDULER_INTERNAL_THREADLESS_THREADLESS_EXECUTOR_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include "absl/status/status.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"

namespace drover::internal {

// An executor with no threads: a list of tasks, and the counts for them.
// Somebody else decides when they run.
class ThreadlessExecutor : public ExecutorCore {
 public:
  PoolStats Stats() const override;
  std::optional<int> WorkerIndex() final;
  int parallelism() const final { return 1; }
  void RunAwaited(FutureCore& future) final;

 protected:
  using ExecutorCore::ExecutorCore;

  // These need `mutex_`.
  void Push(Task& task);
  void PushResumption(FutureCore& job);
  Task Pop(size_t index);

  // Runs a task that was popped. Returns false if it had been cancelled or run.
  bool Run(Task& task);

  // Ends `entry` without running it, and adds it to that count of `stats_`.
  void Fail(Dequeued entry, int64_t PoolStats::* counter, Outcome reason);

  // The end of Submit for a task that is not accepted.
  absl::Status Refuse(Task& task, absl::Status reason, SubmitMode mode);

  mutable Mutex mutex_;
  std::deque<Task> tasks_;
  PoolStats stats_;
  JobCounts job_counts_;

 private:
  bool RunDequeued(Dequeued entry, Task* plain);
  void RunResumed(FutureCore& job);

  // Guarded by `mutex_`.
  int running_ = 0;
  int resumed_ = 0;  // Jobs that are running again.
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_THREADLESS_THREADLESS_EXECUTOR_H_
