// Keeps a worker from taking work that costs more to move than to run.
//
// Two coroutines that pass items back and forth, or a group of tiny tasks, run
// several times faster on one core than on two, since every move drags cache
// lines along. So a worker that keeps getting such work from another stands
// aside, for longer each time.
//
// This only delays a worker, and never for long: it comes back within a few
// microseconds of the other worker getting stuck in a task, or of any further
// work appearing. Meanwhile it counts as searching, so that no other worker is
// woken in its place.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_MIGRATION_BACKOFF_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_MIGRATION_BACKOFF_H_

#include <cstdint>

#include "drover/runtime/internal/os/clock.h"

namespace drover::internal {

struct PoolShared;
struct Worker;

// It belongs to one worker's thread.
class MigrationBackoff {
 public:
  enum class Work : uint8_t { kFork, kResumption };

  // Called before the worker runs `work` that `origin`, another worker, queued.
  void OnTaken(const Worker& origin, Work work);

  // If this is true after that run, the worker must call StandAside.
  bool pending() const { return origin_ != nullptr; }

  // Waits for a while, if the run was not worth its move.
  void StandAside(Worker& self, PoolShared& pool);

 private:
  bool OriginCopes(const Worker& origin, const PoolShared& pool) const;

  const Worker* origin_ = nullptr;
  Work work_ = Work::kFork;
  Nanos taken_at_ = 0;
  Nanos pause_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_MIGRATION_BACKOFF_H_
