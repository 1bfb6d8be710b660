// A future that waits in the queue of a channel, a semaphore or the like. That
// object's lock guards the queue.
//
// Invariant: the queue's reference passes to whoever claims the waiter. If that
// is a canceller, it takes the lock before it drops the reference, so a waiter
// stays alive for as long as it is in the queue.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_WAITER_CORE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_WAITER_CORE_H_

#include <cstdint>
#include <utility>

#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/future/future_core.h"

namespace drover::internal {

class WaiterCore : public FutureCore, public ListLink<WaiterCore> {
 public:
  bool cancels_promptly() const final { return true; }

  // Claims a waiter that is in no queue, in order to give it a result. Fails if
  // it is withdrawn.
  bool ClaimUnlisted() {
    if (!word().Claim()) return false;
    return taken_ = true;
  }

 protected:
  // Called, before the future is ready, if it is withdrawn: cancelled or
  // dropped before anyone has claimed it. It must take the lock and call
  // Remove.
  virtual void OnWithdrawn() = 0;

  // Whether dropping the future withdraws it.
  virtual bool is_withdrawn_if_dropped() const { return true; }

 private:
  friend class WaiterList;

  void OnAbandoned() final {
    if (is_withdrawn_if_dropped()) Cancel();
  }

  void Unlink() final {
    if (taken_) return;
    OnWithdrawn();
    DropRef();  // The queue's reference. The canceller has one of its own.
  }

  bool listed_ = false;  // Guarded by the lock.
  // Whether it was claimed to be given a result. Only the thread that has
  // claimed the future uses this.
  bool taken_ = false;
};

// A first-in first-out queue of waiters. Not thread-safe.
class WaiterList {
 public:
  bool empty() const { return waiters_.empty(); }
  int64_t size() const { return size_; }

  void PushBack(WaiterCore& waiter) {
    waiters_.PushBack(waiter);
    waiter.listed_ = true;
    ++size_;
  }

  // Does nothing if `waiter` has already left the queue.
  void Remove(WaiterCore& waiter) {
    if (!std::exchange(waiter.listed_, false)) return;
    waiters_.Remove(waiter);
    --size_;
  }

  // Removes and claims the first waiter that is not withdrawn, or returns null.
  WaiterCore* ClaimFront() {
    while (WaiterCore* const waiter = waiters_.front()) {
      PrefetchAll(waiter, sizeof(WaiterCore));
      Remove(*waiter);
      if (waiter->ClaimUnlisted()) return waiter;
    }
    return nullptr;
  }

 private:
  IntrusiveList<WaiterCore> waiters_;
  int64_t size_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_WAITER_CORE_H_
