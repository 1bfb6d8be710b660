#include "drover/runtime/internal/fan.h"

#include <cstddef>
#include <vector>

namespace drover::internal {

void Fan::Start(const FutureCore::Inputs& inputs) {
  arms_ = std::vector<Arm>(inputs.size());
  unheard_ += inputs.size();
  // All before any is listened to, as the first to be ready may cancel the
  // rest.
  for (size_t i = 0; i < inputs.size(); ++i) {
    arms_[i].fan = this;
    arms_[i].slot.Set(inputs[i]);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->Listen(arms_[i])) continue;
    if (FutureCore* settled = arms_[i].OnReady(*inputs[i])) settled->Publish();
  }
  Finish();
}

FutureCore* Fan::Arm::OnReady(FutureCore& input) {
  slot.Take();
  FutureCore* const settled =
      fan->OnInput(static_cast<size_t>(this - fan->arms_.data()), input);
  fan->Finish();
  return settled;
}

void Fan::Finish() {
  if (--unheard_ > 0) return;
  for (FutureCore* output : outputs_) output->DropRef();
  DropRef();
}

FutureCore* Fan::Claim(size_t output) {
  if (!outputs_[output]->word().Claim()) return nullptr;
  outputs_[output]->AddRef();
  return outputs_[output];
}

FutureCore* Fan::ClaimNext() {
  for (size_t next = 0; (next = next_output_++) < outputs_.size();) {
    if (FutureCore* const output = Claim(next)) return output;
  }
  return nullptr;
}

void Fan::CollectInputs(FutureCore::Inputs& inputs) {
  // Whoever takes them takes the last first.
  for (auto arm = arms_.rbegin(); arm != arms_.rend(); ++arm)
    arm->slot.AddTo(inputs);
}

void Fan::CancelInputs() {
  for (Arm& arm : arms_) {
    if (const Ref<FutureCore> input = arm.slot.Peek()) input->Cancel();
  }
}

}  // namespace drover::internal
