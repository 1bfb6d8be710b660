#ifndef DROVER_SCHEDULER_INTERNAL_POOL_WORKER_LOOP_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_WORKER_LOOP_H_

#include <cstddef>
#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/spinner.h"
#include "drover/runtime/internal/task/worker_indices.h"
#include "drover/scheduler/internal/monitor/pool_monitor.h"
#include "drover/scheduler/internal/pool/contention_backoff.h"
#include "drover/scheduler/internal/pool/pool_jobs.h"
#include "drover/scheduler/internal/pool/pool_runner.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {

// What one worker thread does: it runs work while there is any, then spins for
// a moment, then sleeps, and in the end retires. idle_set.h has the rules that
// keep it from sleeping through new work.
class WorkerLoop {
 public:
  WorkerLoop(Worker& worker, PoolShared& pool, PoolRunner& runner,
             const PoolJobs& jobs, PoolMonitor& monitor, WorkerIndices& indices)
      : worker_(worker),
        pool_(pool),
        runner_(runner),
        jobs_(jobs),
        monitor_(monitor),
        index_(indices, worker.index) {}

  // Returns once the worker has retired.
  void Run();

 private:
  void Start();
  void Exit();
  void WaitWhilePaused();

  // `streak` is how many tasks the worker has just run without a break. Returns
  // whether there is work now.
  bool Spin(int64_t streak);

  // Returns false if the worker has retired.
  bool Park();
  Nanos SetAlarm();

  // When the worker will have something to give up: its thread, or memory.
  Nanos NextExpiry() const;

  Nanos ReleaseSpareMemory(Nanos now);

  // Returns whether the worker has retired.
  bool TryRetireIdle(size_t first_source);

  Worker& worker_;
  PoolShared& pool_;
  PoolRunner& runner_;
  const PoolJobs& jobs_;
  PoolMonitor& monitor_;
  WorkerIndices::Lease index_;
  Spinner spinner_;
  ContentionBackoff contention_backoff_;
  // This is kNever unless the worker has slept since its last task.
  Nanos idle_since_ = kNever;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_WORKER_LOOP_H_
