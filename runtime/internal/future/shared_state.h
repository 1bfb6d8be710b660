// The state behind a SharedFuture.
//
// It is a future that takes over the result of its source, so that the source's
// memory is freed as soon as it is ready, and copies the result to a new future
// for each wait. All of those depend on it. So a waiting worker that comes to
// the source by one of them still needs it if that one is cancelled.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_SHARED_STATE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_SHARED_STATE_H_

#include <atomic>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/future/waiter_core.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/outcome.h"

namespace drover::internal {

class SharedState : public FutureCore, private Listener {
 public:
  // The new state has one reader. `source` is the future of a `T`.
  template <class T>
  static Ref<SharedState> Make(Ref<FutureCore> source);

  // Returns false instead if the readers have cancelled the source.
  bool TryAddReader();

  // Cancels the source if this was the last reader, and any was `cancelled`.
  void DropReader(bool cancelled);

  // Returns a future for a copy of the result. The caller must be a reader.
  template <class T>
  Future<T> Read() {
    if (!IsReady()) {
      auto* const wait = new TypedWait<T>(*this);
      Enqueue(*wait);
      return FutureAccess::AdoptStarted<T>(wait);
    }
    auto* const ready = new ReadyState<T>;
    CopyResultTo<T>(*ready);
    ready->word().InitReady();
    return FutureAccess::Adopt<T>(ready);
  }

  bool ListDependencies(Dependencies& dependencies,
                        uint64_t& /*cursor*/) override {
    source_.AddTo(dependencies);
    return false;
  }

  Description Describe() override { return {}; }

 protected:
  SharedState() { word().InitClaimedWithNoReader(); }

  // Reports or gives back the result if no copy of it has been read.
  void DiscardIfUnread();

 private:
  class CopySink;

  // A future that is waiting for the result. It counts as a reader.
  class Wait : public WaiterCore {
   public:
    explicit Wait(SharedState& state) {
      state_.Set(Ref<FutureCore>::Share(&state), std::memory_order_release);
    }

    bool ListDependencies(Dependencies& dependencies,
                          uint64_t& /*cursor*/) final {
      state_.AddTo(dependencies);
      return false;
    }

    Description Describe() final { return {"a SharedFuture"}; }

    // Makes the wait ready. The caller has claimed it.
    void Finish();

   private:
    virtual void CopyFrom(SharedState& state) = 0;
    void OnWithdrawn() final;

    InputSlot state_;  // Empty once the wait is over.
  };

  template <class T>
  class TypedWait final : public WithValueStorage<Wait, T> {
   public:
    explicit TypedWait(SharedState& state) : WithValueStorage<Wait, T>(state) {}

   private:
    void CopyFrom(SharedState& state) override { state.CopyResultTo<T>(*this); }
  };

  // Returns the outcome of `source`, and moves its value here.
  virtual Outcome TakeResultOf(FutureCore& source) = 0;

  template <class T>
  void CopyResultTo(FutureCore& copy) {
    Outcome outcome = CopyOutcome();
    if constexpr (!std::is_void_v<T>) {
      if (outcome.status.ok()) {
        outcome = StoreOrCatch(
            [&] {
              ValueIn<T>(copy).emplace(std::as_const(*ValueIn<T>(*this)));
            },
            std::move(outcome));
      }
    }
    copy.Settle(std::move(outcome));
  }

  void Follow(Ref<FutureCore> source);
  Outcome CopyOutcome();
  void Enqueue(Wait& wait);
  void OnReady(FutureCore& source) override;

  InputSlot source_;  // Empty once the source is ready.

  // Whether a copy of the result has been read, and whether one has been kept
  // instead of given back.
  Atomic<bool> copy_was_read_{false};
  Atomic<bool> copy_was_kept_{false};

  SpinLock lock_;  // It guards the rest.
  bool any_cancelled_ = false;
  bool source_cancelled_ = false;
  int64_t readers_ = 1;
  WaiterList waits_;
};

template <class T>
class TypedSharedState final : public WithValueStorage<SharedState, T> {
 public:
  TypedSharedState() = default;
  ~TypedSharedState() override {
    if (this->sink() != nullptr) this->DiscardIfUnread();
  }

 private:
  Outcome TakeResultOf(FutureCore& source) override {
    Outcome outcome = MoveResult<T>(source, *this);
    source.DiscardResult();
    return outcome;
  }
};

template <class T>
Ref<SharedState> SharedState::Make(Ref<FutureCore> source) {
  SharedState* const state = new TypedSharedState<T>;
  state->Follow(std::move(source));
  return Ref<SharedState>::Adopt(state);
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_SHARED_STATE_H_
