#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_HELD_FUTURES_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_HELD_FUTURES_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/task_metadata.h"

namespace drover::internal {

// The futures that a coroutine has made. Their tasks may borrow its locals, so
// a frame that is destroyed early must outlive those that it still holds.
//
// The library cannot tell a Future that is in the frame from one that was
// stored outside it. So a future counts as held until it is ready, dropped,
// given a listener, waited for or detached.
//
// ListToCancel may be called on any thread, and the rest is for the coroutine.
// Add and OnAwaited are for its body, and take no lock. They need none, since a
// canceller calls ListToCancel only while the coroutine is waiting, and the
// body of a coroutine that is cancelled then never runs again.
class HeldFutures {
 public:
  // Keeps the context hooks of the first `source_of_hooks` that has any. That
  // may be null.
  void Add(Ref<FutureCore> future, const TaskMetadata* source_of_hooks) {
    if (source_of_hooks != nullptr) NoteHooks(source_of_hooks->context.hooks);
    // Dropping the last reference to a future may run users' code, which may
    // add another. So an entry is destroyed only once it has left `entries_`.
    if (!entries_.empty() && !entries_.back().held()) {
      return std::swap(entries_.back().future, future);
    }
    if (entries_.size() == entries_.capacity()) MakeRoom();
    entries_.push_back({std::move(future)});
  }

  // Adds all the futures and the hooks of `other`, which is left empty.
  void TakeFrom(HeldFutures& other);

  size_t size() const { return entries_.size(); }
  const Ref<SharedHooks>& hooks() const { return hooks_; }

  // Called by the body when it has awaited `future`, and still has the reader's
  // reference. Letting go of it now saves an atomic change later.
  void OnAwaited(FutureCore& future) {
    if (entries_.empty() || entries_.back().future.get() != &future) return;
    entries_.back().future.release()->word().DropSecondRef();
    entries_.pop_back();
  }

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
    bool held() const {
      const FutureWord::Snapshot state = future->word().Load();
      return !state.ready() &&
             (cancelled ||
              (state.owned() && !state.abandoned() && !state.has_listener()));
    }

    Ref<FutureCore> future;
    bool cancelled = false;
  };
  using Entries = RecycledVector<Entry, 3>;

  void NoteHooks(const Ref<SharedHooks>& hooks);
  void MakeRoom();
  void DropAll();

  Entries entries_;
  Ref<SharedHooks> hooks_;
  SpinLock lock_;  // It guards `entries_` between runs of the body.
};

// The futures that were made in a coroutine's scope while its body could not
// take them, as by a branch of a Join that another worker has stolen.
//
// Any threads may add at once. Each takes the list out of its slot while it
// changes it, or starts another if the slot is empty, and merges the lists that
// meet. A lock would not do, since adding may run users' code that adds.
class PendingFutures {
 public:
  // As HeldFutures::Add.
  void Add(Ref<FutureCore> future, const TaskMetadata* source_of_hooks);

  // These two are for the coroutine, when no branch is running. Relaxed: the
  // end of each Join has published what its branches added.
  bool empty() const {
    return list_.load(std::memory_order_relaxed) == nullptr;
  }
  std::unique_ptr<HeldFutures> Take();

 private:
  Atomic<HeldFutures*> list_{nullptr};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_HELD_FUTURES_H_
