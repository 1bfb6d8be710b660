#ifndef DROVER_RUNTIME_INTERNAL_SYNC_ADAPTIVE_MUTEX_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_ADAPTIVE_MUTEX_H_

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// A mutex for sections that are short, but that may make a system call. It
// spins for about a microsecond before it sleeps, since a sleeper is some
// twenty late, and those behind it then form a convoy.
class AdaptiveMutex {
 public:
  void lock() {
    if (!mutex_.try_lock()) LockSlowly();
  }
  void unlock() { mutex_.unlock(); }

 private:
  DROVER_NOINLINE void LockSlowly() {
    for (int step = 3; step <= 5; ++step) {
      Backoff::Pause(step);
      if (mutex_.try_lock()) return;
    }
    mutex_.lock();
  }

  Mutex mutex_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_ADAPTIVE_MUTEX_H_
