// The state behind a SharedFuture.
//
// It is the reader of the source future, and copies the result to a new future
// for each wait. It is itself a future that is never ready, and that all of
// those depend on. So a waiting worker that comes to the source by one of them
// still needs it if that one is cancelled.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_SHARED_STATE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_SHARED_STATE_H_

#include <atomic>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "absl/time/time.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/future/waiter_core.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/runtime/internal/task/outcome.h"

namespace drover::internal {

class SharedState final : public FutureCore, private Listener {
 public:
  // The new state has one reader.
  static Ref<SharedState> Make(Ref<FutureCore> source);

  // Returns false instead if the readers have cancelled the source.
  bool TryAddReader();

  // Cancels the source if this was the last reader, and any was `cancelled`.
  void DropReader(bool cancelled);

  bool has_result() const { return source_->IsReady(); }

  bool WaitForResult(absl::Duration timeout) {
    return source_->WaitUntil(DeadlineIn(timeout));
  }

  // Returns a future for a copy of the result. The caller must be a reader.
  template <class T>
  Future<T> Read() {
    if (!has_result()) {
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
    dependencies.push_back({source_});
    return false;
  }

  Description Describe() override { return {}; }

 private:
  class Tally;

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

  explicit SharedState(Ref<FutureCore> source);
  ~SharedState() override;

  template <class T>
  void CopyResultTo(FutureCore& copy) {
    Outcome outcome = CopyOutcome();
    if constexpr (!std::is_void_v<T>) {
      if (outcome.status.ok()) {
        outcome = StoreOrCatch(
            [&] {
              ValueIn<T>(copy).emplace(std::as_const(*ValueIn<T>(*source_)));
            },
            std::move(outcome));
      }
    }
    copy.Settle(std::move(outcome));
  }

  Outcome CopyOutcome();
  void Enqueue(Wait& wait);
  void OnReady(FutureCore& source) override;

  const Ref<FutureCore> source_;

  SpinLock lock_;     // It guards the rest.
  Ref<Tally> tally_;  // Null until a result that has a sink is copied.
  WaiterList waits_;
  int64_t readers_ = 1;
  bool any_cancelled_ = false;
  bool source_cancelled_ = false;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_SHARED_STATE_H_
