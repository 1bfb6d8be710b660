#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_INPUT_SLOT_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_INPUT_SLOT_H_

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Holds a future that another is waiting for. Cancellers and waiting workers
// look at it while its owner may be letting go of it. Thread-safe.
class InputSlot {
 public:
  // The slot must be empty.
  void Set(Ref<FutureCore> input);

  Ref<FutureCore> Peek();
  Ref<FutureCore> Take();

  // These add the input, if there is one.
  void AddTo(FutureCore::Dependencies& dependencies,
             Need need = Need::kRequired);
  void AddTo(FutureCore::Inputs& inputs);

 private:
  FutureCore* Lock();

  // Owns a reference. Holds the slot's own address while it is locked.
  Atomic<void*> input_{nullptr};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_INPUT_SLOT_H_
