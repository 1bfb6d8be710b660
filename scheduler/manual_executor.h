// An executor for tests, with no threads and virtual time.
//
//   drover::ManualExecutor executor;
//   Cache cache(executor);  // Takes an Executor or a ScheduledExecutor.
//   executor.AdvanceBy(absl::Hours(24));
//   EXPECT_EQ(cache.refreshes(), 2880);
//
// Tasks run inside RunUntilIdle and AdvanceBy, on the calling thread. Waiting
// works as on a pool's worker, both in its tasks and on the thread that made it
// (if a thread has made several, this holds for the latest): Get,
// TaskGroup::Wait and the parallel algorithms run what they wait for. Time
// moves only inside AdvanceBy and RunUntilIdle, where a task that waits for a
// timer advances the clock to that timer's deadline.
//
// Tasks may be submitted from any thread, but one thread at a time runs them.
// Make it outside any executor's task, and destroy it on the same thread.

#ifndef DROVER_SCHEDULER_MANUAL_EXECUTOR_H_
#define DROVER_SCHEDULER_MANUAL_EXECUTOR_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/scheduler/timers.h"

namespace drover {

struct ManualOptions {
  // With a seed, ready tasks run in a random order that the seed decides, as it
  // does jitter. Without one they run in the order they became ready.
  std::optional<uint64_t> seed = {};

  // The wall time at which virtual time starts, for ScheduleAt.
  absl::Time start = absl::UnixEpoch();

  // The error handler, as in PoolOptions.
  std::function<void(const absl::Status&)> on_error = {};
};

class ManualExecutor : public ScheduledExecutor {
 public:
  explicit ManualExecutor(ManualOptions options = {});
  ManualExecutor(const ManualExecutor&) = delete;
  ManualExecutor& operator=(const ManualExecutor&) = delete;

  // Like a pool's destructor, this runs the tasks that are ready, cancels the
  // timers that are not due, and waits for the jobs that are suspended.
  ~ManualExecutor();

  // Runs tasks, and timers that are due, until there are none. Returns how many
  // it ran.
  int64_t RunUntilIdle() { return AdvanceBy(absl::ZeroDuration()); }

  // Moves the clock on, stopping at each deadline to run until idle.
  int64_t AdvanceBy(absl::Duration duration);

  // How far the clock has moved.
  absl::Duration elapsed() const;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_MANUAL_EXECUTOR_H_
