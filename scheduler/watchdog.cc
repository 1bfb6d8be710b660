#include "drover/scheduler/watchdog.h"

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "drover/runtime/executor.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/timers/timer.h"

namespace drover {

Future<void> WatchForSlowTasks(
    const Pool& pool, const Timers& timers, absl::Duration limit,
    std::function<void(const RunningTask&)> on_slow) {
  auto look = [handle = Executor(pool), limit, on_slow = std::move(on_slow),
               reported = std::map<int, std::pair<int, int64_t>>()]() mutable {
    auto& core = internal::PoolCoreOf(handle);
    if (core.state() == PoolState::kTerminated) {
      internal::EndThisSeries();
    }
    for (const RunningTask& task : core.monitor().Snapshot()) {
      if (task.running_for <= limit) continue;
      const std::pair run(task.thread_id, task.serial);
      if (std::exchange(reported[task.worker], run) != run) on_slow(task);
    }
  };
  return timers.ScheduleWithFixedDelay(absl::ZeroDuration(), limit / 4,
                                       std::move(look));
}

}  // namespace drover
