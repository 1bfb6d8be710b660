#include "drover/scheduler/internal/pool/migration_backoff.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {
namespace {

// A run that lasts this long has paid for its move.
constexpr Nanos kWorthMoving = 4'000;
// Each look at the other worker costs that worker a few cache misses.
constexpr Nanos kLookEvery = 8'000;
constexpr Nanos kLongestPause = 256'000;
// With more resumptions waiting than this, there is work for two workers.
constexpr int64_t kMostWaiting = 8;

// Whether what `origin` typically runs is cheaper than moving `work`. A job
// brings more cache lines than a fork does: its frame, and what woke it.
bool HasTinyRuns(const Worker& origin, MigrationBackoff::Work work) {
  return origin.typical_run.load(std::memory_order_relaxed) <
         (work == MigrationBackoff::Work::kFork ? 250 : 1'800);
}

// A number that changes whenever `worker` queues or finishes something.
int64_t ProgressOf(const Worker& worker) {
  return worker.resumptions.value() + 2 * worker.completed.value() +
         worker.local_balance.value();
}

}  // namespace

void MigrationBackoff::OnTaken(const Worker& origin, Work work) {
  if (!HasTinyRuns(origin, work)) return;
  origin_ = &origin;
  work_ = work;
  taken_at_ = Now();
}

void MigrationBackoff::StandAside(Worker& self, PoolShared& pool) {
  const Worker& origin = *std::exchange(origin_, nullptr);
  if (self.local != nullptr && !self.local->empty()) return;
  const Nanos start = Now();
  if (start - taken_at_ >= kWorthMoving) {
    pause_ /= 2;
    return;
  }
  pause_ = std::min(2 * pause_ + kLookEvery / 8, kLongestPause);
  if (pause_ < kLookEvery || !OriginCopes(origin, pool)) return;

  pool.idle.StartSearching(self.member);
  int64_t progress = ProgressOf(origin);
  for (Nanos look = start + kLookEvery; look <= start + pause_;
       look += kLookEvery) {
    while (Now() < look) Backoff::Pause(/*step=*/2);
    const int64_t before = std::exchange(progress, ProgressOf(origin));
    if (progress == before) pause_ = 0;
    if (!OriginCopes(origin, pool)) return;
  }
}

// Whether `origin` is awake, and can do all the pool's waiting work promptly.
bool MigrationBackoff::OriginCopes(const Worker& origin,
                                   const PoolShared& pool) const {
  if (origin.member.idle() || !HasTinyRuns(origin, work_)) return false;
  RunQueue* const own = origin.local;
  const LockFreeQueue<Task>* const queue =
      (own != nullptr ? *own : pool.run_queue).queue().as_default();
  return queue != nullptr && queue->size() <= kMostWaiting &&
         std::ranges::none_of(pool.sources, [&](const auto& source) {
           return source->HasWorkBesides(origin);
         });
}

}  // namespace drover::internal
