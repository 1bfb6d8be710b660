#include "drover/scheduler/internal/pool/stale_entries.h"

#include <cstdint>

#include "drover/scheduler/internal/pool/run_queue.h"

namespace drover::internal {

void StaleEntries::RemoveCancelled(FutureCore& task) {
  if (pool_.forked()) return;
  const auto before = task.word().Dequeue(&pool_.executor, /*claim=*/false);
  if (before.queued()) {
    OnTaskDropped(pool_.counters.cancelled, before.takes_room());
  }
}

void StaleEntries::OnTaskDropped(Atomic<int64_t>& counter, bool room) {
  ++counter;
  pool_.ReleaseUnrun(room);
  if (TryClearOut(++count_)) count_ = 0;
}

bool StaleEntries::TryClearOut(int64_t stale) {
  constexpr int64_t kBatch = 256;  // Counting the live entries is not cheap.
  if (stale <= 0 || stale % kBatch != 0) return false;
  const int64_t live = pool_.CountUnfinished() + jobs_.CountHolds();
  if (stale < live) return false;
  pool_.ForEachRunQueue([limit = live + 2 * stale](RunQueue& run_queue) {
    run_queue.RemoveStaleEntries(limit);
  });
  // The queues did not look empty while they were searched.
  pool_.quiescence.OnWorkRemoved();
  return true;
}

}  // namespace drover::internal
