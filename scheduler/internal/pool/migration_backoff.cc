#include "drover/scheduler/internal/pool/migration_backoff.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {
namespace {

// Each look at the other worker costs that worker a few cache misses.
constexpr Nanos kLookEvery = 8'000;

// A number that rises by one whenever `worker` goes back to its queue, or for
// forks, whenever it queues a task for itself or finishes one.
int64_t ProgressOf(const Worker& worker, MigrationBackoff::Work work) {
  return work == MigrationBackoff::Work::kResumption
             ? worker.steps.value()
             : 2 * worker.completed.value() + worker.local_balance.value();
}

// Whether `origin` is awake, and all the pool's waiting work is `work` of its
// own. A worker that is resuming jobs soon gets to a few more entries of its
// queue, but any forks that it has may be a large recursion. One that is
// running forks may be inside a task, and never get to its queue.
bool CanDoAllWork(const Worker& origin, const PoolShared& pool,
                  MigrationBackoff::Work work) {
  const bool resumes = work == MigrationBackoff::Work::kResumption;
  if (resumes && origin.local != nullptr && !origin.local->forks().empty())
    return false;
  const int64_t most_waiting = resumes ? 8 : 0;
  const LockFreeQueue<Task>* const queue =
      (origin.local != nullptr ? *origin.local : pool.run_queue)
          .queue()
          .as_default();
  return !origin.member.idle() && queue != nullptr &&
         queue->size() <= most_waiting &&
         std::ranges::none_of(pool.sources, [&](const auto& source) {
           return source->HasWorkBesides(origin);
         });
}

}  // namespace

Nanos MigrationBackoff::AwaitNextLook(Nanos previous) {
  Nanos now = previous;
  for (; now < previous + kLookEvery; now = Now()) Backoff::Pause(/*step=*/2);
  return now;
}

void MigrationBackoff::StandAside(Worker& self, PoolShared& pool) {
  const Worker& origin = *std::exchange(origin_, nullptr);
  const Nanos limit = ChooseLimit();
  if (limit == 0 || (self.local != nullptr && !self.local->empty())) return;
  bool paid = false;
  if (CanDoAllWork(origin, pool, work_)) {
    pool.idle.StartSearching(self.member);
    paid = Watch(origin, pool, limit);
  }
  skips_.RecordTrial(paid);
}

// Returns for how long to stand aside at most. A worker that is busy with tiny
// forks may have large ones to steal too, as in a recursion. So that limit
// starts at zero, and doubles with each tiny fork in a row.
Nanos MigrationBackoff::ChooseLimit() {
  constexpr Nanos kTinyWithItsMove = 3'000;
  if (work_ == Work::kResumption) return kLongest;
  tiny_forks_ =
      Now() - taken_at_ < kTinyWithItsMove ? std::min(tiny_forks_ + 1, 9) : 0;
  return tiny_forks_ < 3 ? 0 : (kLookEvery / 4) << tiny_forks_;
}

// Waits for up to `limit` while `origin` is quick. Returns whether it was so
// for long enough to matter.
bool MigrationBackoff::Watch(const Worker& origin, const PoolShared& pool,
                             Nanos limit) const {
  // That is 2 us for a resumption, and 250 ns to queue and run a fork. A job
  // brings more cache lines with it: its frame, and whatever woke it.
  const int64_t quick = work_ == Work::kResumption ? 4 : 64;
  const Nanos start = Now();
  int64_t progress = ProgressOf(origin, work_);
  // One slow look is forgiven, since `origin` has cache lines to fetch back.
  int slow_looks = 0;
  for (Nanos now = start; now - start < limit;) {
    now = AwaitNextLook(now);
    const int64_t before = std::exchange(progress, ProgressOf(origin, work_));
    slow_looks = progress - before < quick ? slow_looks + 1 : 0;
    if (progress == before || slow_looks == 2 ||
        !CanDoAllWork(origin, pool, work_)) {
      return now - start >= kLongEnough;
    }
  }
  return true;
}

}  // namespace drover::internal
