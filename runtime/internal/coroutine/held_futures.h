#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_HELD_FUTURES_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_HELD_FUTURES_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_word.h"

namespace drover::internal {

// The futures that a coroutine has made. Their tasks may borrow its locals, so
// a frame that is destroyed early must outlive those that it still holds.
//
// Nothing tells a future that is in the frame from one that was stored outside
// it. So a future counts as held until it is ready, dropped, given a listener,
// waited for or detached.
//
// Add and ListToCancel may be called on any threads. The rest is for the
// coroutine, between two runs of its frame.
class HeldFutures {
 public:
  // The lock of `coroutine` guards the list.
  explicit HeldFutures(FutureWord& coroutine) : coroutine_(coroutine) {}

  // If `note_hooks`, keeps the context hooks of the first future that has any.
  void Add(FutureCore& future, bool note_hooks);
  const std::shared_ptr<const ContextHooks>& hooks() const { return hooks_; }

  // Adds those that are held now. They are waited for from then on, even if
  // cancelling something else makes them dropped.
  void ListToCancel(FutureCore::Inputs& inputs);
  void CancelAll();

  // A future that is ready once the next of the cancelled ones is. Null if all
  // of them are ready.
  Ref<FutureCore> WhenNextEnds();

  void Clear();

 private:
  struct Entry {
    bool held() const;

    Ref<FutureCore> future;
    bool cancelled = false;
  };

  FutureWord& coroutine_;
  std::vector<Entry> entries_;
  size_t prune_at_ = 0;  // The size at which to drop those that are not held.
  std::shared_ptr<const ContextHooks> hooks_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_HELD_FUTURES_H_
