// A spin lock and a count in one word, for a list whose length other threads
// ask for. Changing the list takes one atomic operation, and asking takes none.
//
// Locking and reading are sequentially consistent, and a reader never takes a
// locked word for its old count. So if one thread changes the count and, after
// Lock, reads a flag, while another sets that flag and then reads the count, at
// least one of them sees the other's change.

#ifndef DROVER_RUNTIME_INTERNAL_SYNC_LOCKED_COUNT_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_LOCKED_COUNT_H_

#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

class LockedCount {
 public:
  // Holds the lock. The count is `value` once this is destroyed.
  class Lock {
   public:
    explicit Lock(LockedCount& count)
        : value(count.Acquire()), word_(count.word_) {}
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

    // Release: pairs with Acquire and with the two reads. Nothing is touched
    // after this store, so a thread that sees it may destroy the count.
    ~Lock() { word_.store(value, std::memory_order_release); }

    int64_t value;

   private:
    Atomic<int64_t>& word_;
  };

  // Waits while another thread has the lock. The caller must not have it.
  int64_t Load() const {
    const int64_t value = word_.load(std::memory_order_seq_cst);
    return value != kLocked ? value : AwaitUnlocked();
  }

  // Like Load() == 0, but gives false instead of waiting.
  bool IsSurelyZero() const {
    return word_.load(std::memory_order_seq_cst) == 0;
  }

 private:
  static constexpr int64_t kLocked = -1;

  int64_t Acquire() {
    const int64_t value = word_.exchange(kLocked, std::memory_order_seq_cst);
    return value != kLocked ? value : AcquireSlowly();
  }

  DROVER_NOINLINE int64_t AcquireSlowly() {
    Backoff().Contended();
    for (;; AwaitUnlocked()) {
      const int64_t value = word_.exchange(kLocked, std::memory_order_seq_cst);
      if (value != kLocked) return value;
    }
  }

  DROVER_NOINLINE int64_t AwaitUnlocked() const {
    for (Backoff backoff;;) {
      backoff.Wait();
      const int64_t value = word_.load(std::memory_order_seq_cst);
      if (value != kLocked) return value;
    }
  }

  Atomic<int64_t> word_{0};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_LOCKED_COUNT_H_
