// Finds a moment at which a pool is idle.
//
// Counting its tasks is not enough. The counts are spread over the workers and
// cannot be read at one instant, and a worker submits a task's continuation
// only after it has counted the task as finished. So the counts are read while
// every worker sleeps.
//
// One word holds how many workers are awake, and how often any has woken. If it
// shows none awake, and is the same after the counts have been read, no worker
// ran in between. All accesses are sequentially consistent. Workers write the
// word only around a sleep, so a busy pool pays nothing.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_QUIESCENCE_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_QUIESCENCE_H_

#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

class Quiescence {
 public:
  // A worker is awake from before its thread starts until that has retired,
  // except while it sleeps between tasks.
  void OnWake() { word_.fetch_add(kAwake + kWakeUp); }
  void OnSleep() {
    if (word_.fetch_sub(kAwake) % kWakeUp == kAwake) changed_.NotifyAll();
  }

  // For a thread that is no worker, after it may have made Await's condition
  // true.
  void OnWorkRemoved() { changed_.NotifyAll(); }

  // Waits until `no_work()` is true with every worker asleep. Returns false if
  // `deadline` comes first.
  template <class Condition>
  bool Await(Condition no_work, Nanos deadline) {
    return changed_.Await(
        [&] {
          const uint64_t before = word_.load();
          return before % kWakeUp == 0 && no_work() && word_.load() == before;
        },
        deadline);
  }

 private:
  static constexpr uint64_t kAwake = 1;
  static constexpr uint64_t kWakeUp = uint64_t{1} << 20;

  Atomic<uint64_t> word_{0};
  EventCount changed_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_QUIESCENCE_H_
