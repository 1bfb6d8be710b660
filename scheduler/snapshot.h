#ifndef DROVER_SCHEDULER_SNAPSHOT_H_
#define DROVER_SCHEDULER_SNAPSHOT_H_

#include "drover/runtime/internal/base/standard.h"

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "drover/runtime/job_dump.h"

namespace drover {

// A task that is running, as Pool::Snapshot found it. If it is running others
// while it waits for them, their time counts as its own.
struct RunningTask {
  // For example: "search" for 2.5s on worker 3 (thread 4711)
  std::string ToString() const;

  std::string name;   // From its TaskOptions, or empty.
  int worker = 0;     // Its thread's number in the pool.
  int thread_id = 0;  // As debuggers and the system's tools show it.

  // This is exact, to a few microseconds, for a task that has options or was
  // sampled, as every task is when they come slowly. For any other, it counts
  // from when a snapshot first saw the task.
  absl::Duration running_for;
  bool exact = false;

  // Together with `thread_id`, this tells the run apart from the worker's
  // others.
  int64_t serial = 0;

  // Only WatchForSlowTasks sets this, for a job that is waiting. It is then on
  // no thread, `running_for` is its age, and the other numbers are zero.
  std::optional<SuspendedJob> suspended = {};
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_SNAPSHOT_H_
