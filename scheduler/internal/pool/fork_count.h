// The length of a list of forked tasks, and the lock that guards the list.
//
// A worker of a stealing pool has one BiasedLock for its ForkStack and for the
// lists of the groups that it makes. So while no thief comes, it spawns, runs
// and finishes a group's task with no atomic operation.
//
// As with a LockedCount, if one thread changes the count and, after Lock, reads
// a flag, while another sets that flag and then reads the count, at least one
// of them sees the other's change.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_FORK_COUNT_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_FORK_COUNT_H_

#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/biased_lock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// The lock that the calling thread owns. Null except on a stealing worker.
DROVER_VISIBLE inline constinit thread_local BiasedLock* this_fork_lock =
    nullptr;

class ForkCount {
 public:
  // Holds the lock. The count is `value` once this is destroyed.
  class Lock {
   private:
    const BiasedLock::Guard guard_;
    Atomic<int64_t>& count_;

   public:
    explicit Lock(ForkCount& count) : Lock(count, count.on_owner()) {}
    Lock(ForkCount& count, bool is_owner)
        : guard_(count.lock_, is_owner),
          count_(count.count_),
          value(count_.load(std::memory_order_relaxed)) {}

    // Release: pairs with the acquire in Peek.
    ~Lock() { count_.store(value, std::memory_order_release); }

    const BiasedLock::Guard& guard() const { return guard_; }

    int64_t value;
  };

  // The count uses `shared`, which must outlive it, or a lock of its own if
  // that is null.
  explicit ForkCount(BiasedLock* shared)
      : lock_(shared != nullptr ? *shared : own_lock_) {}

  BiasedLock& lock() const { return lock_; }
  bool on_owner() const { return &lock_ == this_fork_lock; }

  // These two never give a count that a thread which is still inside has
  // stored. So a caller that reads zero may destroy the list.

  // Waits while another thread has the lock. The caller must not have it.
  int64_t Load() const {
    const bool is_owner = on_owner();
    if (!lock_.IsSettled(is_owner)) lock_.Settle(is_owner);
    const int64_t count = Peek();
    if (!lock_.IsSettled(is_owner)) lock_.Settle(is_owner);
    return count;
  }

  // Like Load() == 0, but gives false instead of waiting.
  bool IsSurelyZero() const {
    const bool is_owner = on_owner();
    return lock_.IsSettled(is_owner) && Peek() == 0 &&
           lock_.IsSettled(is_owner);
  }

  // Changes the count for a caller that holds the lock in some other way.
  void Set(int64_t count, const BiasedLock::Guard& /*held*/) {
    count_.store(count, std::memory_order_release);
  }

  // The count, with neither promise.
  int64_t Peek() const { return count_.load(std::memory_order_acquire); }

 private:
  BiasedLock own_lock_;
  BiasedLock& lock_;
  Atomic<int64_t> count_{0};
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_FORK_COUNT_H_
