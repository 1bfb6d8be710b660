// Keeps workers from slowing each other down at the shared queue.
//
// Taking a task and freeing its room write cache lines that all workers share.
// If the tasks are shorter than a trip of those lines between cores, two
// workers get through fewer than one would. So a worker that finds the pool
// busy with such tasks stands aside, for as long as the others get through the
// backlog at least as quickly without it. It looks every few microseconds, so
// it is soon back if they slow down.
//
// Each trial that fails doubles the time until the next, up to a limit.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_CONTENTION_BACKOFF_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_CONTENTION_BACKOFF_H_

#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/skip_counter.h"

namespace drover::internal {

struct PoolShared;
struct Worker;

// One belongs to each worker's loop.
class ContentionBackoff {
 public:
  // The worker calls Check each time it has run this many tasks in a row.
  static constexpr int64_t kWindow = 128;

  // `streak` is how many it has run since it last found no work.
  void Check(const Worker& self, const PoolShared& pool, int64_t streak);

 private:
  struct Window {
    Nanos time = 0;
    // The tasks whose room the pool has freed. Unlike the workers' pops, that
    // is one cache line to read. It includes tasks that were cancelled or run
    // by a waiter, which only makes a trial harder to pass.
    int64_t released = 0;
  };

  // Returns what has passed since the previous call.
  Window EndWindow(const PoolShared& pool);

  Window totals_;          // The clock and the pool's count at that call.
  SkipCounter<63> skips_;  // It counts windows.
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_CONTENTION_BACKOFF_H_
