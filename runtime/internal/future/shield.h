// The future that Finally returns.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_SHIELD_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_SHIELD_H_

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/future/value_storage.h"

namespace drover::internal {

// Passes on the result of one future, but sends a cancellation to another,
// which the first is waiting for. It is claimed from the start, so it waits for
// the result even when it is cancelled.
template <class T>
class Shield final : public WithValueStorage<FutureCore, T>, private Listener {
 public:
  // `to_cancel` may be null.
  static Future<T> Make(Future<T> shielded, Ref<FutureCore> to_cancel) {
    auto* const shield = new Shield;
    const Ref<FutureCore> input = TakeCore(std::move(shielded));
    shield->word().Claim();
    shield->shielded_.Set(input);
    shield->to_cancel_.Set(std::move(to_cancel));
    if (!input->Listen(*shield)) shield->OnReady(*input);
    return FutureAccess::AdoptStarted<T>(shield);
  }

  bool ListDependencies(FutureCore::Dependencies& dependencies,
                        uint64_t& /*cursor*/) override {
    shielded_.AddTo(dependencies);
    return false;
  }

  void ListInputsToCancel(FutureCore::Inputs& inputs,
                          CancelMode /*mode*/) override {
    to_cancel_.AddTo(inputs);
  }

  Description Describe() override { return {}; }

 private:
  void OnReady(FutureCore& input) override {
    shielded_.Take();
    to_cancel_.Take();
    Outcome outcome = MoveResult<T>(input, *this);
    // A cancellation that was asked for is not reported.
    if (absl::IsCancelled(outcome.status) && this->word().Load().cancelled()) {
      outcome.sink = {};
    }
    this->Settle(std::move(outcome));
    this->Publish();
  }

  InputSlot shielded_;
  InputSlot to_cancel_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_SHIELD_H_
