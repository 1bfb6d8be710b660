#ifndef DROVER_SCHEDULER_INTERNAL_POOL_WORKER_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_WORKER_H_

#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/futex.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/task.h"
#include "drover/runtime/thread.h"
#include "drover/scheduler/internal/monitor/counters.h"
#include "drover/scheduler/internal/monitor/cpu_meter.h"
#include "drover/scheduler/internal/monitor/current_task.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "drover/scheduler/internal/pool/run_queue.h"

namespace drover::internal {

class SpareThreads;
struct PoolShared;

// The state of one worker thread. It lives as long as the pool and passes from
// a thread that has retired to the next, so others may look at it at any time.
struct Worker {
  explicit Worker(ExecutorCore& executor) : jobs(executor) {}
  virtual ~Worker() = default;

  bool between_tasks() const { return running.value() + helping.value() == 0; }

  // Set before the worker is published.
  Worker* next = nullptr;     // In the list of all the pool's workers.
  RunQueue* local = nullptr;  // Where its own submissions go, if not shared.

  // These belong to WorkerThreads.
  alignas(kFalseSharingRange) Worker* next_unused = nullptr;
  int index = 0;
  Thread thread;
  Task first_task;
  Nanos requested_at = 0;
  FutexWord may_start{0};

  IdleSet::Member member;
  JobList jobs;  // Those that first suspended on this worker.

  // The thread's own.
  const PoolShared* pool = nullptr;
  SpareThreads* spares = nullptr;  // Its pool's.
  int thread_id = 0;
  // How often it has looked for its next piece of work.
  SingleWriterCounter steps;
  bool blocking = false;      // Whether it is in a BlockingRegion.
  bool has_stand_in = false;  // Whether that has raised the limits.
  // What the running task has submitted beyond the bound, or to `local`.
  int over_bound = 0;

  int64_t stale_entries = 0;  // That it has left since it last cleared out.

  SingleWriterCounter running;  // Tasks on its stack.
  // Other work on its stack, such as stolen branches and resumed jobs.
  SingleWriterCounter helping;
  SingleWriterCounter resumed;      // The jobs among those.
  SingleWriterCounter resumptions;  // That it has run.
  SingleWriterCounter completed;
  SingleWriterCounter failed;
  // Its correction to Admission's count of unfinished tasks: mostly the local
  // tasks that it pushed, less those that it finished.
  SingleWriterCounter local_balance;
  SingleWriterCounter steals;
  SingleWriterCounter parks;
  CurrentTask current_task;
  CpuMeter cpu_meter;
  SingleWriterHistogram queue_wait;
  SingleWriterHistogram run_time;
};

// The calling thread's worker, while it may run tasks.
DROVER_VISIBLE inline constinit thread_local Worker* this_worker = nullptr;

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_WORKER_H_
