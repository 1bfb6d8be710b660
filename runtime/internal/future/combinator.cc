#include "drover/runtime/internal/future/combinator.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

// The single dependency of all the outputs of a combinator that has several. It
// is never ready, and lists the combinator's inputs as its own. A waiter
// therefore visits each input once instead of once for each output, and still
// needs that input whichever output becomes ready first.
class Combinator::SharedDependency final : public FutureCore {
 public:
  explicit SharedDependency(Combinator& combinator)
      : combinator_(Ref<Combinator>::Share(&combinator)) {
    // Nothing will settle this future, so drop the producer's reference.
    DropRef();
  }

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) override {
    return combinator_->ListDependencies(dependencies, cursor);
  }

  Description Describe() override { return {}; }

 private:
  const Ref<Combinator> combinator_;
};

Ref<FutureCore> Combinator::NewSharedDependency() {
  return Ref<FutureCore>::Adopt(new SharedDependency(*this));
}

void Combinator::Listen(FutureCore::Inputs& inputs) {
  // Fill every slot before listening to any input. The first input to be ready
  // may cancel the rest, and would miss those not yet in their slots.
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs_[i].combinator = this;
    inputs_[i].input = inputs[i].get();
    // Release is enough, since listening to an input publishes all the slots.
    inputs_[i].slot.Set(std::move(inputs[i]), std::memory_order_release);
  }
  for (InputListener& listener : inputs_) {
    FutureCore& input = *listener.input;
    if (input.IsReady() || !input.Listen(listener, ListenerRef::kKept)) {
      listener.OnReady(input);
    }
  }
  ReleaseOutputs();
}

void Combinator::InputListener::OnReady(FutureCore& /*ready*/) {
  this_thread.completing = nullptr;
  Combinator& owner = *combinator;
  owner.OnInput(static_cast<size_t>(this - owner.inputs_.data()), slot.Take());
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

// Skips the outputs that were cancelled with kFailAtOnce, which are already
// claimed. An output that was cancelled with kWaitForInputs still uses up an
// input, so that the last such output is ready only after the last input.
FutureCore* Combinator::ClaimNext() {
  for (size_t next = 0; (next = next_output_++) < outputs_.size();) {
    FutureWord& word = outputs_[next]->word();
    if (word.Load().claimed()) continue;
    if (FutureCore* const output = Claim(next)) return output;
    if (!word.Load().waiting()) break;  // Claim failed the cancelled output.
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
      // Relaxed: this is only a hint that shortens later searches, so it does
      // no harm if a racing store lowers it.
      first_pending_input_.store(index + 1, std::memory_order_relaxed);
    }
  }
  cursor = index;
  return index < inputs_.size();
}

// An input is no longer listed while OnInput deals with it. If one input is
// enough, the others would then seem to be all that the output waits for. Such
// an input still counts in `users_`.
Description Combinator::Describe() {
  Description description = {name_};
  size_t unfinished = 0;
  for (InputListener& listener : inputs_) {
    const Ref<FutureCore> input = listener.slot.Peek();
    if (input && !input->IsReady()) ++unfinished;
  }
  description.settling = users_ > unfinished;
  return description;
}

void Combinator::OnOutputCancelled(FutureCore::Inputs& inputs,
                                   CancelMode mode) {
  if (mode == CancelMode::kWaitForInputs) cancel_waits_ = true;
  any_cancelled_ = true;
  if (!TryUseOutputs()) return;
  // Add the inputs in reverse, since the canceller pops them from the back.
  for (size_t i = TakeRightToCancelInputs() ? inputs_.size() : 0; i-- > 0;) {
    inputs_[i].slot.AddTo(inputs);
  }
  ReleaseOutputs();
}

// Fails the cancelled `output` at once if another output is still wanted. The
// inputs are not cancelled in that case, and might never become ready.
void Combinator::FailIfInputsGoOn(FutureCore& output) {
  if (!TryUseOutputs()) return;
  if (IsAnyOutputWanted()) Claim(output);
  CancelInputsIfUnwanted();
  ReleaseOutputs();
}

// Returns whether some output still needs the inputs. Once a cancelled output
// is waiting for the inputs, outputs whose Future was dropped do not count,
// since they would keep it waiting for results that nobody will read.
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

// Returns true at most once, when no output is wanted any more. Each caller has
// claimed or cancelled an output before it checks the others, so of several
// racing callers the last finds that none is wanted.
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
