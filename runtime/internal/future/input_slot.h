#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_INPUT_SLOT_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_INPUT_SLOT_H_

#include <atomic>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Holds a future that another is waiting for. Cancellers and waiting workers
// look at it while its owner may be letting go of it. Thread-safe.
class InputSlot {
 public:
  // The slot must be empty. Set and Peek are sequentially consistent. So if one
  // thread sets an input and then checks for cancellation, while another
  // cancels and then peeks, at least one of them sees the other's change.
  //
  // A caller that checks by changing the future's word may pass release as the
  // `order`, since that change publishes the input to the canceller. So may one
  // whose future no other thread knows of yet.
  void Set(Ref<FutureCore> input,
           std::memory_order order = std::memory_order_seq_cst) {
    input_.store(input.release(), order);
  }

  Ref<FutureCore> Peek();
  Ref<FutureCore> Take() { return Ref<FutureCore>::Adopt(Replace(nullptr)); }

  // These add the input, if there is one.
  void AddTo(FutureCore::Dependencies& dependencies,
             Need need = Need::kRequired);
  void AddTo(FutureCore::Inputs& inputs);

 private:
  // Replaces the input by `next`, and returns it. An empty slot stays empty.
  FutureCore* Replace(void* next);

  // Owns a reference. Holds the slot's own address while it is locked.
  Atomic<void*> input_{nullptr};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_INPUT_SLOT_H_
