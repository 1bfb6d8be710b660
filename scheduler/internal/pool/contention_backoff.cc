#include "drover/scheduler/internal/pool/contention_backoff.h"

#include <cstdint>
#include <utility>

#include "drover/runtime/internal/os/clock.h"
#include "drover/scheduler/internal/pool/migration_backoff.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {
namespace {

int64_t CountSharedPops(const PoolShared& pool) {
  int64_t pops = 0;
  for (const Worker* worker = pool.threads.workers(); worker;
       worker = worker->next) {
    pops += worker->shared_pops.value();
  }
  return pops;
}

// Waits while the other workers take less than `per_task` for each entry of the
// shared queue. Returns whether that lasted long enough to matter, or emptied
// the queue.
bool StandAside(const PoolShared& pool, Nanos per_task) {
  const Nanos start = Now();
  int64_t pops = CountSharedPops(pool);
  for (Nanos now = start; now - start < MigrationBackoff::kLongest;) {
    const Nanos then = std::exchange(now, MigrationBackoff::AwaitNextLook(now));
    if (pool.run_queue.empty()) break;
    const int64_t before = std::exchange(pops, CountSharedPops(pool));
    if ((pops - before) * per_task < now - then) {
      return now - start >= MigrationBackoff::kLongEnough;
    }
  }
  return true;
}

}  // namespace

void ContentionBackoff::Check(const Worker& self, const PoolShared& pool,
                              int64_t streak) {
  // Contention matters little for tasks that take longer than this.
  constexpr Nanos kLongestTask = 1'500;
  const Window window = EndWindow(pool);
  // The start of a streak's first window was not recorded.
  if (streak == kWindow || skips_.Skip()) return;
  const bool others_took_part = window.released > kWindow + kWindow / 4;
  if (!others_took_part || window.time > kWindow * kLongestTask ||
      (self.local != nullptr && !self.local->empty())) {
    return;
  }
  skips_.RecordTrial(StandAside(pool, window.time / window.released));
  EndWindow(pool);
}

ContentionBackoff::Window ContentionBackoff::EndWindow(const PoolShared& pool) {
  const Window before = std::exchange(
      totals_, {Now(), static_cast<int64_t>(pool.admission.released())});
  return {totals_.time - before.time, totals_.released - before.released};
}

}  // namespace drover::internal
