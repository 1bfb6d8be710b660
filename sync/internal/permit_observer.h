#ifndef DROVER_SYNC_INTERNAL_PERMIT_OBSERVER_H_
#define DROVER_SYNC_INTERNAL_PERMIT_OBSERVER_H_

#include <cstdint>

namespace drover::sync_internal {

// Is told what happens to a semaphore's permits. Each call is made under the
// semaphore's mutex. Times are in nanoseconds.
class PermitObserver {
 public:
  virtual ~PermitObserver() = default;

  // Returns the time, for a caller that starts to wait.
  virtual int64_t Now() = 0;

  virtual void OnGranted(int64_t waited) = 0;
  virtual void OnReleased() = 0;

  // A TryAcquire has failed, or a waiter has given up.
  virtual void OnTurnedAway() = 0;
};

}  // namespace drover::sync_internal

#endif  // DROVER_SYNC_INTERNAL_PERMIT_OBSERVER_H_
