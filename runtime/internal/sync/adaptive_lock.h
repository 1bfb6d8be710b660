#ifndef DROVER_RUNTIME_INTERNAL_SYNC_ADAPTIVE_LOCK_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_ADAPTIVE_LOCK_H_

#include <mutex>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// A MutexLock for sections that are short, but that may make a system call. It
// spins for about a microsecond before it sleeps. A sleeper takes some twenty
// to wake, and the threads behind it would form a convoy.
class AdaptiveLock {
 public:
  explicit AdaptiveLock(Mutex& mutex) : lock_(mutex, std::try_to_lock) {
    if (!lock_) LockSlowly();
  }

 private:
  DROVER_NOINLINE void LockSlowly() {
    for (int step = 3; step <= 5; ++step) {
      Backoff::Pause(step);
      if (lock_.try_lock()) return;
    }
    lock_.lock();
  }

  std::unique_lock<Mutex> lock_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_ADAPTIVE_LOCK_H_
