#include "drover/runtime/internal/future/combinator.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace drover::internal {

// The one dependency of several outputs, and never ready. Through it a waiter
// comes to each input once, and needs it whichever output is ready first.
class Combinator::SharedDependency final : public FutureCore {
 public:
  explicit SharedDependency(Combinator& combinator)
      : combinator_(Ref<Combinator>::Share(&combinator)) {
    DropRef();  // It has no producer.
  }

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) override {
    return combinator_->ListDependencies(dependencies, cursor);
  }

 private:
  const Ref<Combinator> combinator_;
};

Ref<FutureCore> Combinator::NewSharedDependency() {
  return Ref<FutureCore>::Adopt(new SharedDependency(*this));
}

void Combinator::Listen(const FutureCore::Inputs& inputs) {
  inputs_ = std::vector<InputListener>(inputs.size());
  users_ += inputs.size();
  // All the slots come first, since the first input to be ready may cancel the
  // rest.
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs_[i].combinator = this;
    inputs_[i].slot.Set(inputs[i]);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]->Listen(inputs_[i])) inputs_[i].OnReady(*inputs[i]);
  }
  ReleaseOutputs();
}

void Combinator::InputListener::OnReady(FutureCore& input) {
  slot.Take();
  Combinator& owner = *combinator;
  owner.OnInput(static_cast<size_t>(this - owner.inputs_.data()), input);
  owner.ReleaseOutputs();
}

bool Combinator::TryUseOutputs() {
  size_t users = users_.load();
  while (users != 0 && !users_.compare_exchange_weak(users, users + 1)) {
  }
  return users != 0;
}

void Combinator::ReleaseOutputs() {
  if (--users_ > 0) return;
  for (FutureCore* output : outputs_) output->DropRef();
  DropRef();
}

FutureCore* Combinator::Claim(size_t output) {
  return Claim(*outputs_[output]);
}

FutureCore* Combinator::Claim(FutureCore& output) {
  const FutureWord::Snapshot before = output.word().StopWaiting(true);
  if (before.claimed()) return nullptr;
  output.AddRef();
  if (!before.cancelled()) return &output;
  output.Fail({CancelledBeforeStart()});
  return nullptr;
}

// An output that failed at once has given up its turn. One that was cancelled
// and is waiting keeps it, so that the last such is ready after the last input.
FutureCore* Combinator::ClaimNext() {
  for (size_t next = 0; (next = next_output_++) < outputs_.size();) {
    FutureWord& word = outputs_[next]->word();
    if (word.Load().claimed()) continue;
    if (FutureCore* const output = Claim(next)) return output;
    if (!word.Load().waiting()) break;  // Claim has failed it.
  }
  return nullptr;
}

bool Combinator::ListDependencies(FutureCore::Dependencies& dependencies,
                                  uint64_t& cursor) {
  const size_t first = first_pending_input_.load(std::memory_order_relaxed);
  const size_t before = dependencies.size();
  size_t index = std::max(static_cast<size_t>(cursor), first);
  const bool from_first = index == first;
  for (; index < inputs_.size() &&
         dependencies.size() - before < FutureCore::kDependencyBatch;
       ++index) {
    inputs_[index].slot.AddTo(dependencies, NeedFor(index));
    if (from_first && dependencies.size() == before) {
      // Relaxed, and it may go back: it only spares later waits this search.
      first_pending_input_.store(index + 1, std::memory_order_relaxed);
    }
  }
  cursor = index;
  return index < inputs_.size();
}

void Combinator::OnOutputCancelled(FutureCore::Inputs& inputs,
                                   CancelMode mode) {
  if (mode == CancelMode::kWaitForInputs) cancel_waits_ = true;
  any_cancelled_ = true;
  if (!TryUseOutputs()) return;
  // The canceller takes the last first.
  for (size_t i = TakeRightToCancelInputs() ? inputs_.size() : 0; i-- > 0;) {
    inputs_[i].slot.AddTo(inputs);
  }
  ReleaseOutputs();
}

// Inputs that go on for another output's sake might never be ready, so a
// cancelled output does not wait for them.
void Combinator::FailIfInputsGoOn(FutureCore& output) {
  if (!TryUseOutputs()) return;
  if (IsAnyOutputWanted()) Claim(output);
  CancelInputsIfUnwanted();
  ReleaseOutputs();
}

// A cancelled output that waits must not be kept waiting for the sake of
// outputs whose futures were dropped.
bool Combinator::IsAnyOutputWanted() {
  const bool waits = cancel_waits_;
  for (size_t i = first_wanted_output_; i < outputs_.size(); ++i) {
    const FutureWord::Snapshot state = outputs_[i]->word().Load();
    if (!state.claimed() && !state.cancelled() &&
        !(waits && state.abandoned())) {
      first_wanted_output_ = i;
      return true;
    }
  }
  first_wanted_output_ = outputs_.size();
  return false;
}

// Each caller has changed an output before it looks at the others, so the last
// of them finds that none is wanted.
bool Combinator::TakeRightToCancelInputs() {
  return !IsAnyOutputWanted() && !inputs_cancelled_.exchange(true);
}

void Combinator::CancelInputsIfUnwanted() {
  if (any_cancelled_ && TakeRightToCancelInputs()) CancelInputs();
}

void Combinator::CancelInputs() {
  const CancelMode mode =
      cancel_waits_ ? CancelMode::kWaitForInputs : CancelMode::kFailAtOnce;
  for (InputListener& listener : inputs_) {
    if (const Ref<FutureCore> input = listener.slot.Peek()) input->Cancel(mode);
  }
}

}  // namespace drover::internal
