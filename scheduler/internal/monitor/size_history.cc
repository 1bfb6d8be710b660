#include "drover/scheduler/internal/monitor/size_history.h"

#include <cmath>
#include <cstdint>
#include <optional>

#include "absl/time/time.h"

namespace drover::internal {

bool SizeHistory::KeptBusy(int threads, const Reading& from,
                           const Reading& to) {
  const double busy =
      absl::FDivDuration(to.busy_time - from.busy_time, to.time - from.time);
  return std::abs(busy / threads - 1) <= 0.1;
}

std::optional<LoadSnapshot::EarlierSize> SizeHistory::Add(
    const LoadSnapshot& load, int threads) {
  constexpr int64_t kLeastTasks = 50;
  const Reading now = {load.time, load.busy_time, load.stats.completed};
  const MutexLock lock(mutex_);
  if (now.time <= last_.time) return earlier_;
  if (threads != threads_) {
    earlier_.reset();
    if (const int64_t tasks = last_.completed - first_.completed;
        tasks >= kLeastTasks) {
      const double seconds = absl::ToDoubleSeconds(last_.time - first_.time);
      earlier_ = LoadSnapshot::EarlierSize{
          threads_, static_cast<double>(tasks) / seconds, last_.time};
    }
    first_ = last_;
  }
  if (threads_ == 0 || !KeptBusy(threads, first_, now)) first_ = now;
  threads_ = threads;
  last_ = now;
  return earlier_;
}

}  // namespace drover::internal
