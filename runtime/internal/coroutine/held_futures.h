#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_HELD_FUTURES_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_HELD_FUTURES_H_

#include <cstddef>
#include <memory>

#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/spin_lock.h"

namespace drover::internal {

// The futures that a coroutine has made. Their tasks may borrow its locals, so
// a frame that is destroyed early must outlive those that it still holds.
//
// The library cannot tell a Future that is in the frame from one that was
// stored outside it. So a future counts as held until it is ready, dropped,
// given a listener, waited for or detached.
//
// Add and ListToCancel may be called on any threads. The rest is for the
// coroutine, between two runs of its frame.
class HeldFutures {
 public:
  // If `note_hooks`, keeps the context hooks of the first future that has any.
  void Add(FutureCore& future, bool note_hooks);
  const std::shared_ptr<const ContextHooks>& hooks() const { return hooks_; }

  // Adds the futures that are held now to `inputs`. WhenNextEnds will wait for
  // each of them, even if cancelling another future causes it to be dropped.
  void ListToCancel(FutureCore::Inputs& inputs);
  void CancelAll();

  // Returns a future that becomes ready when the next unfinished one of the
  // cancelled futures does, or null if they are all ready.
  Ref<FutureCore> WhenNextEnds();

  // This check needs no lock: nothing is being added any more, and a canceller
  // changes the entries but not their number.
  void Clear() {
    if (!entries_.empty()) DropAll();
  }

 private:
  struct Entry {
    bool held() const;

    Ref<FutureCore> future;
    bool cancelled = false;
  };

  void DropAll();

  SpinLock lock_;
  RecycledVector<Entry> entries_;
  // Above this size, Add drops the entries that are no longer held.
  size_t prune_at_ = 0;
  std::shared_ptr<const ContextHooks> hooks_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_HELD_FUTURES_H_
