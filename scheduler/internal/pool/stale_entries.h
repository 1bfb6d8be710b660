#ifndef DROVER_SCHEDULER_INTERNAL_POOL_STALE_ENTRIES_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_STALE_ENTRIES_H_

#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/scheduler/internal/pool/pool_jobs.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {

// A task that is cancelled, expires or is run by its waiter leaves its entry in
// the queue. Workers drop such stale entries as they reach them, but all the
// workers may be inside long tasks. So this counts the entries, and clears them
// out once they outnumber the live ones, which keeps the cost of each constant.
// Thread-safe.
class StaleEntries {
 public:
  StaleEntries(PoolShared& pool, const PoolJobs& jobs)
      : pool_(pool), jobs_(jobs) {}

  // As in ExecutorCore.
  void RemoveCancelled(FutureCore& task);

  // For a task that has been dequeued out of turn and will never run. Frees its
  // room, if it had any, and adds it to `counter`.
  void OnTaskDropped(Atomic<int64_t>& counter, bool room);

  // `worker` has run a task out of turn. It counts those by itself, since that
  // is common.
  void OnTaskRun(Worker& worker) {
    if (TryClearOut(++worker.stale_entries)) worker.stale_entries = 0;
  }

  void OnEntryPopped() {
    if (count_.load(std::memory_order_relaxed) > 0) --count_;
  }

 private:
  bool TryClearOut(int64_t stale);

  PoolShared& pool_;
  const PoolJobs& jobs_;
  // About how many entries of dropped tasks are still in the queues.
  alignas(kFalseSharingRange) Atomic<int64_t> count_{0};
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_STALE_ENTRIES_H_
