#include "drover/runtime/internal/future/input_slot.h"

#include <atomic>
#include <utility>

#include "drover/runtime/internal/sync/backoff.h"

namespace drover::internal {

Ref<FutureCore> InputSlot::Peek() {
  auto input = Ref<FutureCore>::Share(Replace(this));
  // Release: unlocks the slot, and pairs with the exchange in Replace.
  if (input) input_.store(input.get(), std::memory_order_release);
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

FutureCore* InputSlot::Replace(void* next) {
  for (Backoff backoff;; backoff.Wait()) {
    void* input = input_.load(std::memory_order_seq_cst);
    if (input == nullptr) return nullptr;
    if (input != this && input_.compare_exchange_strong(
                             input, next, std::memory_order_seq_cst)) {
      return static_cast<FutureCore*>(input);
    }
  }
}

}  // namespace drover::internal
