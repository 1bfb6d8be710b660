// A spin lock that one thread, its owner, can take with no atomic operation.
//
// It starts as a plain spin lock. When the owner has taken it many times in a
// row, it becomes biased. From then on the owner only stores that it is inside,
// and checks that the lock is still biased. Any other thread takes the lock as
// usual, which ends the bias, and must then make sure that the owner is not
// inside. An owner that is busy with the lock says so within nanoseconds.
// Otherwise the other thread pays for a HeavyFence, after which either it sees
// that the owner is inside, or the owner will see that the bias has ended.
//
// Invariant: `word_` is kFree only while no thread is inside, and the next
// thread to enter then begins with a sequentially consistent exchange.

#ifndef DROVER_RUNTIME_INTERNAL_SYNC_BIASED_LOCK_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_BIASED_LOCK_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/fence.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// In each member, `is_owner` must be false on any thread but the owner.
class BiasedLock {
 public:
  class Guard {
   public:
    Guard(BiasedLock& lock, bool is_owner) : entered_(lock.Enter(is_owner)) {}
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;

    // Release: pairs with the exchange in TryLock, the loads in EndBias and
    // the load in IsSettled. This stores kFree or kOutside.
    ~Guard() { entered_.store(0, std::memory_order_release); }

   private:
    Atomic<uint32_t>& entered_;
  };

  // The lock is never biased unless this is called, before its first use. A
  // HeavyFence interrupts all the `threads` that are running. So the more there
  // are, the longer the lock stays plain after one.
  void AllowBias(int threads) {
    if (!EnableHeavyFence()) return;
    streak_after_fence_ = Streak() * Streak() * std::clamp(threads, 1, 1'024);
  }

  // Whether no other thread is inside or could enter without an atomic
  // operation. If so, the caller sees all that was done under the lock, and
  // whoever enters later sees what the caller has stored with seq_cst.
  bool IsSettled(bool is_owner) const {
    const uint32_t word = word_.load(std::memory_order_seq_cst);
    return word == kFree || (is_owner && word == kBiased);
  }

  // It is only a hint.
  bool is_biased() const {
    return word_.load(std::memory_order_relaxed) == kBiased;
  }

  // Returns once the lock has been settled for a moment. The caller must not
  // be inside.
  DROVER_NOINLINE void Settle(bool is_owner) {
    for (Backoff backoff; !IsSettled(is_owner); backoff.Wait()) {
      if (is_owner) {
        Unbias();
      } else if (is_biased()) {
        const Guard end_bias(*this, /*is_owner=*/false);
        return;
      }
    }
  }

  // The owner calls this when it will not be back soon, to spare the next
  // thread a HeavyFence, and before another thread becomes the owner.
  void Unbias() {
    if (owner_state_.load(std::memory_order_relaxed) == kUnbiased) return;
    // Release: pairs with the loads in EndBias.
    owner_state_.store(kUnbiased, std::memory_order_release);
    uint32_t biased = kBiased;
    word_.compare_exchange_strong(biased, kFree, std::memory_order_seq_cst);
  }

 private:
  // The values of `word_`. The last two say who has tried to lock it last.
  static constexpr uint32_t kFree = 0;
  static constexpr uint32_t kBiased = 1;
  static constexpr uint32_t kLocked = 2;
  static constexpr uint32_t kLockedByOwner = 3;
  static bool IsLocked(uint32_t word) { return word >= kLocked; }

  // The values of `owner_state_`. After kUnbiased, the owner next enters by
  // locking `word_`.
  static constexpr uint32_t kOutside = 0;
  static constexpr uint32_t kInside = 1;
  static constexpr uint32_t kUnbiased = 2;

  // How often in a row the owner must take the lock for it to become biased.
  // Another thread polls as many times for the owner's answer.
  static int Streak() { return Threshold(64); }

  // Returns the field that the caller must set to zero to leave.
  Atomic<uint32_t>& Enter(bool is_owner) {
    if (is_owner) [[likely]] {
      owner_state_.store(kInside, std::memory_order_relaxed);
      LightFence();
      // The order keeps the compiler from moving the section above this load.
      if (word_.load(std::memory_order_acquire) == kBiased) [[likely]] {
        return owner_state_;
      }
    }
    return EnterByLocking(is_owner);
  }

  DROVER_NOINLINE Atomic<uint32_t>& EnterByLocking(bool is_owner) {
    // Release: pairs with the loads in EndBias.
    if (is_owner) owner_state_.store(kUnbiased, std::memory_order_release);
    if (const uint32_t seen = TryLock(is_owner); IsLocked(seen)) {
      LockSlowly(is_owner, seen);
    }
    if (!is_owner || streak_after_fence_ == 0) {
      streak_left_ = std::max(streak_left_, Streak());
      return word_;
    }
    if (--streak_left_ > 0) return word_;
    streak_left_ = Streak();
    owner_state_.store(kInside, std::memory_order_relaxed);
    // Release: a thread whose exchange reads this finds no earlier kUnbiased.
    word_.store(kBiased, std::memory_order_release);
    return owner_state_;
  }

  // Returns what `word_` was. The caller has the lock unless that IsLocked.
  uint32_t TryLock(bool is_owner) {
    const uint32_t before = word_.exchange(is_owner ? kLockedByOwner : kLocked,
                                           std::memory_order_seq_cst);
    if (before == kBiased) EndBias();
    return before;
  }

  // `seen` is what TryLock has returned. Ending a bias always makes a thread
  // meet the owner, so only meeting a third thread is a sign of contention.
  DROVER_NOINLINE void LockSlowly(bool is_owner, uint32_t seen) {
    for (Backoff contention; IsLocked(seen); seen = TryLock(is_owner)) {
      if (!is_owner && seen == kLocked) contention.Contended();
      Backoff backoff;
      while (IsLocked(word_.load(std::memory_order_relaxed))) backoff.Wait();
    }
  }

  // Waits until the owner is outside, and cannot enter but by locking.
  DROVER_NOINLINE void EndBias() {
    const auto state = [this] {
      return owner_state_.load(std::memory_order_acquire);
    };
    for (int polls = 0; polls < Streak(); ++polls) {
      if (state() == kUnbiased) return;
      CpuRelax();
    }
    streak_left_ = streak_after_fence_;
    if (!HeavyFence()) {
      // A filter on system calls has been installed since AllowBias. This loop
      // takes about a millisecond, and no processor keeps a store to itself for
      // that long.
      for (int i = 0; i < 10'000 && state() != kUnbiased; ++i) YieldThread();
      streak_left_ = std::numeric_limits<int>::max();
    }
    for (Backoff backoff; state() == kInside;) backoff.Wait();
  }

  Atomic<uint32_t> word_{kFree};
  Atomic<uint32_t> owner_state_{kUnbiased};  // Only the owner writes it.

  int streak_after_fence_ = 0;  // Zero for a lock that is never biased.
  // How many more times the owner must lock `word_`, which guards this.
  int streak_left_ = Streak();
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_BIASED_LOCK_H_
