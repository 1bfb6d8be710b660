#ifndef DROVER_RUNTIME_INTERNAL_TASK_THREADLESS_EXECUTOR_H_
#define DROVER_RUNTIME_INTERNAL_TASK_THREADLESS_EXECUTOR_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"

namespace drover::internal {

// The base of an executor with no threads of its own. It runs and counts tasks.
// The derived class keeps the entries, and decides when each is run.
class ThreadlessExecutor : public ExecutorCore {
 public:
  PoolStats Stats() const override;
  std::optional<int> WorkerIndex() override;
  int parallelism() const override { return 1; }
  void RunAwaited(FutureCore& future) final;

 protected:
  using ExecutorCore::ExecutorCore;

  // Counts `task` as queued here. It needs `mutex_`.
  void MarkQueued(const Task& task);

  // Marks `job` as queued here, and returns its entry.
  Task QueueResumption(FutureCore& job);

  // Runs an entry. Returns false if its task had been cancelled or run.
  bool Run(Task& entry);

  // Ends an entry that cannot be run, with `reason`. A job is aborted, and goes
  // on as far as that takes. A task that is cancelled counts as such, and any
  // other under `counter`.
  void Fail(Dequeued entry, int64_t PoolStats::* counter, Outcome reason);

  // The end of Submit for a task that is not accepted.
  absl::Status Refuse(Task& task, absl::Status reason, SubmitMode mode);

  // RunOnSpareThread for a waiter whose stack is deep. The waiter sleeps until
  // the new thread has ended, so no more tasks run at once than before.
  Ref<FutureCore> RunOnFreshStack(FutureCore& future);

  mutable Mutex mutex_;
  PoolStats stats_;  // Guarded by `mutex_`.
  JobCounts job_counts_;

 private:
  class Host;

  // Guarded by `mutex_`.
  int running_ = 0;
  int resumed_ = 0;  // Jobs that are running again.
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_THREADLESS_EXECUTOR_H_
