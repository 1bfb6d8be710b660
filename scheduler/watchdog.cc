#include "drover/scheduler/watchdog.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/dump/job_reporter.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/timers/timer.h"

namespace drover {
namespace {

// The periodic task behind WatchForSlowTasks.
class Watchdog {
 public:
  Watchdog(const Pool& pool, absl::Duration limit,
           std::function<void(const RunningTask&)> on_slow)
      : pool_(pool), limit_(limit), on_slow_(std::move(on_slow)) {}

  void operator()() {
    if (pool_.state() == PoolState::kTerminated) internal::EndThisSeries();
    CheckRunningTasks();
    CheckJobs();
  }

 private:
  void CheckRunningTasks() {
    for (const RunningTask& task :
         internal::PoolCoreOf(pool_).monitor().Snapshot()) {
      if (task.running_for <= limit_) continue;
      const std::pair run(task.thread_id, task.serial);
      if (std::exchange(reported_runs_[task.worker], run) != run)
        on_slow_(task);
    }
  }

  void CheckJobs() {
    std::vector<internal::ListedJob> listed = internal::ListJobs({pool_});
    Futures old;
    for (const internal::ListedJob& job : listed) {
      if (job.age > internal::ToNanos(limit_))
        old.emplace(job.future.get(), job.future);
    }
    const Futures old_before = std::exchange(old_jobs_, std::move(old));
    const auto is_newly_old = [&](const internal::ListedJob& job) {
      return old_jobs_.contains(job.future.get()) &&
             !old_before.contains(job.future.get());
    };
    if (std::ranges::none_of(listed, is_newly_old)) return;

    const internal::JobReporter reporter(std::move(listed));
    for (size_t i = 0; i < reporter.job_count(); ++i) {
      if (!is_newly_old(reporter.job(i))) continue;
      const SuspendedJob job = reporter.Describe(i);
      on_slow_({.name = job.name,
                .running_for = job.age,
                .exact = true,
                .suspended = job});
    }
  }

  // Each reference keeps a later future from getting the same address.
  using Futures =
      std::map<internal::FutureCore*, internal::Ref<internal::FutureCore>>;

  const Executor pool_;
  const absl::Duration limit_;
  std::function<void(const RunningTask&)> on_slow_;
  std::map<int, std::pair<int, int64_t>> reported_runs_;  // By worker.
  Futures old_jobs_;  // Those that were over the limit at the last look.
};

}  // namespace

Future<void> WatchForSlowTasks(
    const Pool& pool, const Timers& timers, absl::Duration limit,
    std::function<void(const RunningTask&)> on_slow) {
  return timers.ScheduleWithFixedDelay(
      absl::ZeroDuration(), limit / 4,
      Watchdog(pool, limit, std::move(on_slow)));
}

}  // namespace drover
