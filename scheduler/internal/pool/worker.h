#ifndef DROVER_SCHEDULER_INTERNAL_POOL_WORKER_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_WORKER_H_

#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/futex.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/worker_indices.h"
#include "drover/runtime/task.h"
#include "drover/runtime/thread.h"
#include "drover/scheduler/internal/monitor/counters.h"
#include "drover/scheduler/internal/monitor/cpu_meter.h"
#include "drover/scheduler/internal/monitor/current_task.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "drover/scheduler/internal/pool/migration_backoff.h"
#include "drover/scheduler/internal/pool/run_queue.h"

namespace drover::internal {

class SpareThreads;
struct PoolShared;

// The state of one worker thread. It lives as long as the pool and passes from
// a thread that has retired to the next, so others may look at it at any time.
struct Worker {
  explicit Worker(ExecutorCore& executor)
      : jobs(executor, /*of_worker=*/true) {}
  virtual ~Worker() = default;

  bool between_tasks() const { return running.value() + helping.value() == 0; }

  // Set before the worker is published.
  Worker* next = nullptr;  // The next in the list of all the pool's workers.
  // The queue for the worker's own submissions, or null if they go to the
  // shared queue.
  RunQueue* local = nullptr;

  // These belong to WorkerThreads.
  alignas(kFalseSharingRange) Worker* next_unused = nullptr;
  int index = 0;
  Thread thread;
  Task first_task;
  Nanos requested_at = 0;
  FutexWord may_start{0};

  IdleSet::Member member;
  JobList jobs;  // The jobs that first suspended on this worker.

  // Only the worker's own thread writes the fields from here on.
  const PoolShared* pool = nullptr;
  SpareThreads* spares = nullptr;               // The pool's SpareThreads.
  WorkerIndices::Lease* index_lease = nullptr;  // That of its loop.
  int thread_id = 0;
  // How many times the worker has looked for its next piece of work.
  SingleWriterCounter steps;
  bool blocking = false;  // Whether the worker is in a BlockingRegion.
  // How many tasks the running task has submitted beyond the bound, or to
  // `local`.
  int over_bound = 0;
  // Whether it has pushed to `local` since it last found that empty. Only its
  // own thread pushes there, so this spares it a look at the queue for each
  // task.
  bool has_pushed = false;

  // The job that it will resume as soon as it has completed the present future.
  FutureCore* next_job = nullptr;

  MigrationBackoff migration_backoff;
  // How many stale entries the worker has left in queues since it last removed
  // them.
  int64_t stale_entries = 0;

  SingleWriterCounter running;  // The number of tasks on the worker's stack.
  // The number of other pieces of work on its stack, such as stolen branches
  // and resumed jobs.
  SingleWriterCounter helping;
  SingleWriterCounter resumed;      // How many of `helping` are resumed jobs.
  SingleWriterCounter resumptions;  // How many resumptions it has run in total.
  SingleWriterCounter completed;
  SingleWriterCounter failed;
  // This worker's correction to Admission's count of unfinished tasks: mostly
  // the local tasks that it pushed, less those that it finished.
  SingleWriterCounter local_balance;
  // How many entries it has popped from the shared queue.
  SingleWriterCounter shared_pops;
  SingleWriterCounter steals;
  SingleWriterCounter parks;
  CurrentTask current_task;
  // How many of its next runs to time, be they samples or not. A long run
  // renews this, since the clock costs next to nothing beside such tasks.
  static constexpr int64_t kRunsToTime = 8;
  int64_t runs_to_time = kRunsToTime;
  Nanos timed_since = kNever;  // The start of the innermost run that is timed.
  CpuMeter cpu_meter;
  SingleWriterHistogram queue_wait;
  SingleWriterHistogram run_time;
};

// The calling thread's worker, while it may run tasks.
DROVER_VISIBLE inline constinit thread_local Worker* this_worker = nullptr;

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_WORKER_H_
