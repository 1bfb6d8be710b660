// A semaphore's count of free permits.
//
// While nobody waits, taking a permit or returning one is a single
// compare-and-swap. A thread that must look at the queue of waiters locks the
// semaphore's mutex and freezes the count, which sends everyone to the mutex
// too.
//
// Invariant: the count is frozen while the queue has a waiter. So no permit is
// returned unnoticed, and no newcomer overtakes a waiter.

#ifndef DROVER_SYNC_INTERNAL_PERMIT_COUNT_H_
#define DROVER_SYNC_INTERNAL_PERMIT_COUNT_H_

#include <atomic>
#include <cstdint>

namespace drover::sync_internal {

// `Word` is an atomic int64_t.
template <class Word>
class PermitCount {
 public:
  explicit PermitCount(int64_t free) : word_(free * kPermit) {}

  // Fails if the count is frozen or no permit is free.
  bool TryTake() {
    int64_t word = word_.load(std::memory_order_relaxed);
    while (word >= kPermit && (word & kFrozen) == 0) {
      // Acquire: pairs with the releases in TryReturn and Store, so the new
      // holder sees what earlier ones wrote.
      if (word_.compare_exchange_weak(word, word - kPermit,
                                      std::memory_order_acquire)) {
        return true;
      }
    }
    return false;
  }

  // Fails if the count is frozen.
  bool TryReturn() {
    int64_t word = word_.load(std::memory_order_relaxed);
    while ((word & kFrozen) == 0) {
      // Release: pairs with the acquires in TryTake and Freeze.
      if (word_.compare_exchange_weak(word, word + kPermit,
                                      std::memory_order_release)) {
        return true;
      }
    }
    return false;
  }

  // These two need the mutex. Freeze returns the count, which is negative if
  // the semaphore has shrunk below the permits that are out. Store replaces it.
  int64_t Freeze() {
    return word_.fetch_or(kFrozen, std::memory_order_acquire) >> 1;
  }
  void Store(int64_t free, bool frozen) {
    word_.store(free * kPermit + (frozen ? kFrozen : 0),
                std::memory_order_release);
  }

  int64_t Load() const { return word_.load(std::memory_order_relaxed) >> 1; }

 private:
  static constexpr int64_t kFrozen = 1;
  static constexpr int64_t kPermit = 2;

  Word word_;
};

}  // namespace drover::sync_internal

#endif  // DROVER_SYNC_INTERNAL_PERMIT_COUNT_H_
