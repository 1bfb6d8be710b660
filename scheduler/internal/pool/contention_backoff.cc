#include "drover/scheduler/internal/pool/contention_backoff.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "drover/runtime/internal/os/clock.h"
#include "drover/scheduler/internal/pool/migration_backoff.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {

ContentionBackoff::Reading ContentionBackoff::Reading::Of(
    const PoolShared& pool) {
  return {Now(), static_cast<int64_t>(pool.admission.released())};
}

void ContentionBackoff::Check(const Worker& self, const PoolShared& pool,
                              int64_t streak) {
  // Beside tasks that are longer, the trips of the cache lines matter little.
  constexpr Nanos kLongestTask = 1'500;
  constexpr int kMaxPenalty = 63;
  const Reading now = Reading::Of(pool);
  const Reading start = std::exchange(window_start_, now);
  // The start of a streak's first window was not read.
  if (streak == kWindow || --skips_ >= 0) return;
  skips_ = 0;

  const Nanos elapsed = now.time - start.time;
  const int64_t finished = now.finished - start.finished;
  const bool others_took_part = finished > kWindow + kWindow / 4;
  if (!others_took_part || elapsed > kWindow * kLongestTask ||
      (self.local != nullptr && !self.local->empty())) {
    return;
  }
  const bool paid = StandAside(pool, elapsed / finished);
  skips_ = penalty_ = paid ? 0 : std::min(2 * penalty_ + 1, kMaxPenalty);
}

bool ContentionBackoff::StandAside(const PoolShared& pool, Nanos per_task) {
  const Nanos start = window_start_.time;
  for (Nanos now = start; now - start < MigrationBackoff::kLongest;) {
    const Reading before = window_start_;
    MigrationBackoff::AwaitNextLook(now);
    window_start_ = Reading::Of(pool);
    now = window_start_.time;
    if (pool.run_queue.empty()) break;
    const int64_t finished = window_start_.finished - before.finished;
    if (finished * per_task < now - before.time) {
      return now - start >= MigrationBackoff::kLongEnough;
    }
  }
  return true;
}

}  // namespace drover::internal
