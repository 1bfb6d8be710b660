#include "drover/runtime/internal/future/input_slot.h"

#include <atomic>
#include <utility>

#include "drover/runtime/internal/sync/backoff.h"

namespace drover::internal {

void InputSlot::Set(Ref<FutureCore> input) {
  Lock();
  // Release: this store, like those in Peek and Take, unlocks the slot and
  // pairs with the exchange in Lock.
  input_.store(input.release(), std::memory_order_release);
}

Ref<FutureCore> InputSlot::Peek() {
  auto input = Ref<FutureCore>::Share(Lock());
  input_.store(input.get(), std::memory_order_release);
  return input;
}

Ref<FutureCore> InputSlot::Take() {
  auto input = Ref<FutureCore>::Adopt(Lock());
  input_.store(nullptr, std::memory_order_release);
  return input;
}

void InputSlot::AddTo(FutureCore::Dependencies& dependencies, Need need) {
  if (Ref<FutureCore> input = Peek()) {
    dependencies.push_back({std::move(input), need});
  }
}

void InputSlot::AddTo(FutureCore::Inputs& inputs) {
  if (Ref<FutureCore> input = Peek()) inputs.push_back(std::move(input));
}

// Locks the slot and returns its input. The caller sees everything that earlier
// holders of the lock did. So if one thread sets an input and then checks for
// cancellation, while another cancels and then looks for an input, at least one
// of them sees the other's change.
FutureCore* InputSlot::Lock() {
  for (Backoff backoff;; backoff.Wait()) {
    void* const input = input_.exchange(this, std::memory_order_acq_rel);
    if (input != this) return static_cast<FutureCore*>(input);
  }
}

}  // namespace drover::internal
