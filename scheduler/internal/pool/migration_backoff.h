// Keeps a worker from taking work that costs more to move than to run.
//
// A few coroutines that pass items back and forth, or a group of tiny tasks,
// run several times faster on one core than on two, since every move drags
// cache lines along. Those misses also make the work look long, so its true
// size shows only while one worker has all of it. A worker that has run
// another's work therefore stands aside now and then, and stays aside while the
// other gets through its work quickly. Each try that fails makes the next one
// rarer.
//
// This only delays a worker. It comes back within two looks of the other worker
// slowing down, or of work appearing that the other would not reach at once.
// The exception is a fork under tiny ones, which may wait for a millisecond.
// Meanwhile the worker counts as searching, so that no other is woken in its
// place.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_MIGRATION_BACKOFF_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_MIGRATION_BACKOFF_H_

#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/skip_counter.h"

namespace drover::internal {

struct PoolShared;
struct Worker;

// It belongs to one worker's thread.
class MigrationBackoff {
 public:
  enum class Work : uint8_t { kFork, kResumption };

  // A try has failed if the worker stood aside for less than this.
  static constexpr Nanos kLongEnough = 100'000;
  // A worker never stands aside for longer than this at a time.
  static constexpr Nanos kLongest = 4'000'000;

  // Spins from the look at time `previous` until the next, and returns its
  // time.
  static Nanos AwaitNextLook(Nanos previous);

  // Called before the worker runs `work` that `origin`, another worker, queued.
  void OnTaken(const Worker& origin, Work work) {
    if (skips_.Skip()) return;
    origin_ = &origin;
    work_ = work;
    if (work == Work::kFork) taken_at_ = Now();
  }

  // If this is true after that run, the worker must call StandAside.
  bool pending() const { return origin_ != nullptr; }

  void StandAside(Worker& self, PoolShared& pool);

 private:
  Nanos ChooseLimit();
  bool Watch(const Worker& origin, const PoolShared& pool, Nanos limit) const;

  const Worker* origin_ = nullptr;
  Work work_ = Work::kFork;
  Nanos taken_at_ = 0;
  int tiny_forks_ = 0;      // How many of the latest forks in a row were tiny.
  SkipCounter<255> skips_;  // It counts moves.
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_MIGRATION_BACKOFF_H_
