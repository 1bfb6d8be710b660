#include "drover/runtime/internal/task/worker_indices.h"

#include <cstddef>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"

namespace drover::internal {

int WorkerIndices::Lease::Take() {
  Reclaim();
  if (!taken_ && (slot_ == nullptr || !slot_->TryTake())) {
    indices_.AwaitFreed([this] {
      return (slot_ = indices_.TryTakeAny(preferred_)) != nullptr;
    });
  }
  taken_ = true;
  return slot_->index;
}

void WorkerIndices::Lease::Lend() {
  if (!taken_ || std::exchange(lent_, true)) return;
  slot_->holder = nullptr;
  indices_.freed_.NotifyAll();
}

// Waits for the same index as before, since the task may have stored it.
void WorkerIndices::Lease::Reclaim() {
  if (!std::exchange(lent_, false)) return;
  indices_.AwaitFreed([this] { return slot_->TryTake(); });
}

std::optional<int> WorkerIndices::Get() {
  Lease* const lease = FindLease();
  return lease != nullptr ? std::optional(lease->Take()) : std::nullopt;
}

WorkerIndices::Lease* WorkerIndices::FindLease() const {
  IndexLease* lease = this_thread.leases;
  while (lease != nullptr && &lease->pool() != &pool_) lease = lease->outer();
  return static_cast<Lease*>(lease);
}

bool WorkerIndices::Slot::TryTake() {
  const ThreadContext* nobody = nullptr;
  return holder.compare_exchange_strong(nobody, &this_thread);
}

WorkerIndices::Slot* WorkerIndices::TryTakeAny(int preferred) {
  const int limit = limit_;
  const MutexLock lock(mutex_);
  const auto try_take = [this](int index) {
    while (std::ssize(slots_) <= index) {
      slots_.emplace_back(static_cast<int>(slots_.size()));
    }
    Slot& slot = slots_[static_cast<size_t>(index)];
    return slot.TryTake() ? &slot : nullptr;
  };
  Slot* slot = preferred < limit ? try_take(preferred) : nullptr;
  for (int index = 0; slot == nullptr && index < limit; ++index) {
    slot = try_take(index);
  }
  return slot;
}

void WorkerIndices::AwaitFreed(absl::FunctionRef<bool()> try_take) {
  // Tell the wait graph which threads hold the indices. One of them may be
  // waiting for room that only this thread can make, which is a deadlock.
  const auto describe = [this](WaitEdges& edges) {
    const MutexLock lock(mutex_);
    for (const Slot& slot : slots_) edges.threads.push_back(slot.holder);
  };
  if (try_take()) return;
  const ScopedWait wait(describe);
  freed_.Await(try_take, kNever);
}

}  // namespace drover::internal
