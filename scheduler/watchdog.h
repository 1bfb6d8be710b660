#ifndef DROVER_SCHEDULER_WATCHDOG_H_
#define DROVER_SCHEDULER_WATCHDOG_H_

#include <functional>

#include "absl/time/time.h"
#include "drover/runtime/future.h"
#include "drover/scheduler/pool.h"
#include "drover/scheduler/snapshot.h"
#include "drover/scheduler/timers.h"

namespace drover {

// Calls `on_slow` once for each task of `pool` that runs for longer than
// `limit`, while it is still running, and within another half of that time. It
// does the same for each job that is older than `limit`, however little of that
// time it has run, and RunningTask::suspended then says what the job is waiting
// for.
//
//   drover::Future<void> watch = drover::WatchForSlowTasks(
//       pool, timers, absl::Seconds(10),
//       [](const drover::RunningTask& task) { Log(task.ToString()); });
//
// It looks from a periodic task on `timers`, since the pool may have no thread
// to spare, and does not stop the workers. It goes on until the returned future
// is cancelled, or the pool has terminated.
Future<void> WatchForSlowTasks(const Pool& pool, const Timers& timers,
                               absl::Duration limit,
                               std::function<void(const RunningTask&)> on_slow);

}  // namespace drover

#endif  // DROVER_SCHEDULER_WATCHDOG_H_
