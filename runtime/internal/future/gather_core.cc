#include "drover/runtime/internal/future/gather_core.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

// Once the last input has its listener, another thread may take `inputs_`,
// unless this one has some left to count. The loop reads no entry after that.
void GatherCore::Start() {
  size_t ready = 0;
  for (const Ref<FutureCore>& entry : inputs_) {
    FutureCore& input = *entry;
    if (!input.IsReady() && input.Listen(*this, ListenerRef::kKept)) continue;
    if (!input.status().ok()) OnFailure(input);
    ++ready;
  }
  if (ready > 0) CountReady(ready);
}

void GatherCore::OnReady(FutureCore& input) {
  this_thread.completing = nullptr;
  if (!input.status().ok()) OnFailure(input);
  CountReady(1);
}

void GatherCore::CountReady(size_t count) {
  // Acquire-release: pairs with the other calls, so the last caller sees every
  // result and what OnFailure has written.
  if (pending_.load(std::memory_order_acquire) != count &&
      pending_.fetch_sub(count, std::memory_order_acq_rel) != count) {
    return;
  }
  PrefetchListener();
  std::unique_lock lock(lock_);
  const Inputs inputs = std::move(inputs_);
  inputs_.clear();
  lock.unlock();
  OnAllReady(inputs);
}

void GatherCore::CancelInputs() {
  for (const Ref<FutureCore>& input : inputs_) {
    if (!input->IsReady()) input->Cancel(CancelMode::kWaitForInputs);
  }
}

bool GatherCore::ListDependencies(Dependencies& dependencies,
                                  uint64_t& cursor) {
  const std::lock_guard lock(lock_);
  const size_t limit = dependencies.size() + kDependencyBatch;
  size_t index = std::max(static_cast<size_t>(cursor), first_unready_);
  for (; index < inputs_.size() && dependencies.size() < limit; ++index) {
    if (!inputs_[index]->IsReady()) {
      dependencies.push_back({inputs_[index]});
    } else if (index == first_unready_) {
      ++first_unready_;
    }
  }
  cursor = index;
  return index < inputs_.size();
}

// The inputs are added in reverse, since the canceller pops them from the back.
void GatherCore::ListInputsToCancel(Inputs& inputs, CancelMode /*mode*/) {
  const std::lock_guard lock(lock_);
  for (size_t i = inputs_.size(); i-- > 0;) {
    if (!inputs_[i]->IsReady()) inputs.push_back(inputs_[i]);
  }
}

}  // namespace drover::internal
