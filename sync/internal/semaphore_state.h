#ifndef DROVER_SYNC_INTERNAL_SEMAPHORE_STATE_H_
#define DROVER_SYNC_INTERNAL_SEMAPHORE_STATE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "drover/runtime/extension.h"
#include "drover/runtime/future.h"
#include "drover/sync/internal/permit_count.h"
#include "drover/sync/internal/permit_observer.h"
#include "drover/sync/permit.h"

namespace drover::sync_internal {

// The state of a Semaphore or an AsyncMutex, which has the same members. It
// lives until that object, its permits and its waiters are all gone.
// Thread-safe.
class SemaphoreState : public std::enable_shared_from_this<SemaphoreState> {
 public:
  // If `is_mutex`, there must be one permit, and its holder is recorded.
  SemaphoreState(int64_t permits, std::string description, bool is_mutex);

  // Only before the first Acquire. With an observer, the count stays frozen, so
  // that every call takes the mutex. Acquire gives `refusal` unless it is OK.
  void Observe(std::shared_ptr<PermitObserver> observer,
               const absl::Status& refusal);

  Future<Permit> Acquire();
  std::optional<Permit> TryAcquire();
  void Release();
  absl::Status Resize(int64_t permits);

  int64_t size() const;
  int64_t available() const;
  int64_t waiting() const;

  // Does the work of the Semaphore's destructor.
  void Close();

 private:
  class Acquirer;

  absl::Status CheckSize(int64_t permits) const;
  Permit NewPermit();
  Future<Permit> AcquireSlowly();

  // Adds `permits` to the free ones, and gives one to the first waiter if it
  // can. Returns whether it did.
  bool AddAndGrant(int64_t permits);

  // These need `mutex_`. TryTakeLocked leaves the count frozen if it fails.
  bool TryTakeLocked();
  void StoreCount(int64_t free);

  PermitCount<extension::Atomic<int64_t>> count_;
  const bool is_mutex_;
  extension::Holder holder_;
  const std::string description_;
  std::shared_ptr<PermitObserver> observer_;  // Usually null.

  mutable extension::Mutex mutex_;
  int64_t size_;
  extension::WaiterQueue<Acquirer> waiters_;
  absl::Status refusal_;  // Why Acquire fails, if it does.
  // Keeps the state alive for the permits that are still out after Close, which
  // spares each permit a reference of its own.
  std::shared_ptr<SemaphoreState> self_;
};

}  // namespace drover::sync_internal

#endif  // DROVER_SYNC_INTERNAL_SEMAPHORE_STATE_H_
