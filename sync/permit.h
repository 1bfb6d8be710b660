#ifndef DROVER_SYNC_PERMIT_H_
#define DROVER_SYNC_PERMIT_H_

#include <utility>

#include "drover/runtime/future.h"  // IWYU pragma: export

namespace drover {
namespace sync_internal {
class SemaphoreState;
}  // namespace sync_internal

// A share of a Semaphore, or the lock of an AsyncMutex, until it is destroyed.
// It may move to any thread, and may outlive what it came from.
class [[nodiscard]] Permit {
 public:
  // An empty permit, as is one that has been moved from or released.
  Permit() = default;

  Permit(Permit&& other) noexcept
      : state_(std::exchange(other.state_, nullptr)) {}

  Permit& operator=(Permit&& other) noexcept {
    Permit old(std::move(other));
    std::swap(state_, old.state_);
    return *this;
  }

  ~Permit() {
    if (state_ != nullptr) Release();
  }

  explicit operator bool() const { return state_ != nullptr; }

  // Gives the permit to the longest waiter, if it is not empty.
  void Release();

 private:
  friend class sync_internal::SemaphoreState;

  explicit Permit(sync_internal::SemaphoreState& state) : state_(&state) {}

  sync_internal::SemaphoreState* state_ = nullptr;
};

}  // namespace drover

#endif  // DROVER_SYNC_PERMIT_H_
