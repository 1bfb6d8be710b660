#ifndef DROVER_RUNTIME_INTERNAL_SYNC_SPIN_LOCK_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_SPIN_LOCK_H_

#include <atomic>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// A lock for sections of a few instructions, which threads may enter millions
// of times a second. A mutex would then put a thread to sleep at each meeting.
// A waiter ends up yielding its processor, in case the holder was preempted.
class SpinLock {
 public:
  bool try_lock() {
    // Acquire: pairs with the release in unlock.
    return !locked_.exchange(true, std::memory_order_acquire);
  }
  void lock() {
    if (!try_lock()) LockSlowly();
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  DROVER_NOINLINE void LockSlowly() {
    Backoff backoff;
    while (locked_.load(std::memory_order_relaxed) || !try_lock()) {
      backoff.Wait();
    }
  }

  Atomic<bool> locked_{false};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_SPIN_LOCK_H_
