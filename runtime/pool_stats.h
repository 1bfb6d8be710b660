#ifndef DROVER_RUNTIME_POOL_STATS_H_
#define DROVER_RUNTIME_POOL_STATS_H_

#include <cstdint>

#include "absl/time/time.h"
#include "drover/runtime/histogram.h"

namespace drover {

// A pool only ever moves forward through these.
enum class PoolState {
  kRunning,
  // The pool refuses tasks from outside, and still has tasks or threads.
  kShuttingDown,
  kTerminated,
};

// What a pool is doing and has done. The figures are read without stopping the
// workers, so they agree with each other only while nothing is changing.
struct PoolStats {
  // --- Now ---

  int threads = 0;     // Idle ones included.
  int active = 0;      // Threads that are inside a task.
  int blocked = 0;     // Of `active`, those that are in a BlockingRegion.
  int64_t queued = 0;  // Tasks that were accepted and have not started.
  int64_t timers = 0;  // Of `queued`, those that are waiting for their time.

  // Jobs that have started and are waiting to go on: coroutines, and tasks that
  // returned a future. They hold no thread, and a drain waits for them.
  int64_t suspended = 0;

  // How long the oldest queued task has waited for a thread; zero if none is
  // waiting. A timer waits once it is due, and starts again from zero when it
  // is found due. Unlike `queue_wait`, this grows while every worker is stuck.
  //
  // It is an estimate, from the tasks that are timed for `queue_wait`. When
  // tasks come quickly, it is the wait of one a little behind the oldest. When
  // no queued task is timed, it may be too long by up to the time since the
  // statistics were last read. A Strand and a ManualExecutor leave it zero.
  absl::Duration oldest_wait = absl::ZeroDuration();

  // --- Since the pool was made ---

  int peak_threads = 0;
  int64_t threads_started = 0;

  // The most tasks that have waited for a thread, other than those that workers
  // of a stealing pool submitted. Above 1,024 it may be up to 2% short. Due
  // timers count a few hundred at a time, as workers get to them.
  int64_t peak_queued = 0;
  // Requests for a spare thread that were refused because of max_spare_threads.
  int64_t spares_denied = 0;

  // Submissions that found no room, whatever the rejection policy then did.
  int64_t found_full = 0;

  // Each task is counted once here. It is also counted either as queued,
  // running or suspended, or under one of the outcomes below. Each run of a
  // periodic task counts as a task.
  int64_t submitted = 0;

  int64_t completed = 0;      // Started on the pool, and has ended.
  int64_t rejected = 0;       // Refused or discarded on submission.
  int64_t ran_in_caller = 0;  // Run by the rejection policy.
  int64_t evicted = 0;        // Dropped to make room for a later task.
  int64_t expired = 0;        // Had not started by its deadline.
  int64_t shed = 0;           // Dropped by the shedding policy.
  int64_t cancelled = 0;      // Cancelled before it started.
  int64_t handed_back = 0;    // Returned by ShutdownNow or TakeQueued.

  int64_t failed = 0;  // Of `completed`, those that threw or returned an error.
  int64_t unhandled_errors = 0;  // Errors that went to the error handler.

  int64_t steals = 0;  // Tasks and branches taken from another worker.
  int64_t parks = 0;   // Times that a worker went to sleep.

  // `queue_wait` is the time from a task's submission, or from when a timer is
  // found due, to its start. `run_time` is the time from its start to its end.
  // Both are estimates: when tasks come faster than one in 100 us, or a long
  // queue forms, one task is timed and counted for several. While tasks take
  // over 200 us, `run_time` has them all.
  Histogram queue_wait = {};
  Histogram run_time = {};
};

}  // namespace drover

#endif  // DROVER_RUNTIME_POOL_STATS_H_
