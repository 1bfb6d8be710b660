#ifndef DROVER_SCHEDULER_INTERNAL_POOL_POOL_RUNNER_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_POOL_RUNNER_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/monitor/pool_monitor.h"
#include "drover/scheduler/internal/monitor/sampler.h"
#include "drover/scheduler/internal/pool/fork_stack.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/run_queue.h"
#include "drover/scheduler/internal/pool/stale_entries.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {

// Runs a pool's tasks through TaskRunner, and keeps the books for them: each
// task's room, and the counters of the worker that ran it.
//
// A task has taken room if it passed Admission. One in a worker's own queue has
// not, and counts in the workers' `local_balance` instead.
//
// Every member is for the pool's own workers.
class PoolRunner {
 public:
  PoolRunner(PoolShared& pool, const PoolMonitor& monitor,
             StaleEntries& stale_entries);

  // Runs the next task of `run_queue`, if it has one.
  bool RunFrom(Worker& worker, RunQueue& run_queue);

  // Runs `fork`, which has been popped from `run_queue`, unless it is empty.
  // Returns whether it did.
  bool RunFork(Worker& worker, RunQueue& run_queue, Fork fork);

  // RunFork for the next of the worker's own.
  bool RunNextFork(Worker& worker);

  // Runs the task that `worker` has forked last, if that is still queued and
  // its forked_by() is `group`. Returns whether it is worth calling again.
  bool RunLatestFork(Worker& worker, const FutureCore& group);

  // Runs a task that is in no run queue any more.
  void Run(Worker& worker, Task& task, bool room, Sample sample);

  // As in ExecutorCore.
  void RunAwaited(FutureCore& future);
  bool TryResumeNext(FutureCore& job);
  bool TrySkipYield();
  void RunUnqueued(absl::FunctionRef<void()> run);

 private:
  class Host;

  void OnPopped(Worker& worker, const RunQueue& run_queue);
  void RunInsideWaiter(Worker& worker, Dequeued entry, Sample sample);
  void RunNextJobs(Worker& worker);
  bool TryTakeStep(Worker& worker) const;
  void Release(Worker& worker, bool room);
  void ReleaseResumption(Worker& worker);
  bool ShouldShed(const TaskMetadata& metadata);

  PoolShared& pool_;
  const PoolMonitor& monitor_;
  StaleEntries& stale_entries_;
  const absl::Status shed_error_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_POOL_RUNNER_H_
