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
  // Contention never makes a task this slow, so longer ones need no trial.
  constexpr Nanos kLongestPerTask = 800;
  constexpr int kMaxPenalty = 63;
  const Reading now = Reading::Of(pool);
  const Reading start = std::exchange(window_start_, now);
  if (streak == kWindow || --skips_ >= 0) return;
  skips_ = 0;

  const int64_t finished = now.finished - start.finished;
  const bool others_took_part = finished > kWindow + kWindow / 4;
  if (!others_took_part || (self.local != nullptr && !self.local->empty())) {
    return;
  }
  const Nanos per_task = (now.time - start.time) / finished;
  if (per_task > kLongestPerTask) return;
  const bool paid = StandAside(pool, per_task);
  skips_ = penalty_ = paid ? 0 : std::min(2 * penalty_ + 1, kMaxPenalty);
}

bool ContentionBackoff::StandAside(const PoolShared& pool, Nanos per_task) {
  Reading& now = window_start_;
  const Nanos end = now.time + MigrationBackoff::kLongest;
  for (bool paid = false; now.time < end; paid = true) {
    MigrationBackoff::AwaitNextLook(now.time);
    const Reading before = std::exchange(now, Reading::Of(pool));
    if (pool.run_queue.empty()) break;
    if ((now.finished - before.finished) * per_task < now.time - before.time) {
      return paid;
    }
  }
  return true;
}

}  // namespace drover::internal
