#include "drover/runtime/internal/task/deadline_index.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>
#include <vector>

#include "drover/runtime/internal/base/invoke.h"

namespace drover::internal {

bool DeadlineIndex::Add(FutureCore& task, Nanos deadline) {
  constexpr size_t kLeastToPrune = 16;
  // Dropping the last reference to a future may run users' code, so `pruned` is
  // destroyed only after the lock is released.
  std::vector<Entry> pruned;
  const MutexLock lock(mutex_);
  const bool earliest = deadline < earliest_;
  // If memory runs out, the task is left out of the index. It then keeps its
  // room until a worker pops it, even if it has expired.
  TryAllocate([&] {
    if (heap_.size() >= std::max(prune_at_, kLeastToPrune)) {
      pruned.reserve(heap_.size());
      const auto gone = std::partition(
          heap_.begin(), heap_.end(),
          [&](const Entry& entry) { return entry.task->IsQueuedOn(&home_); });
      std::move(gone, heap_.end(), std::back_inserter(pruned));
      heap_.erase(gone, heap_.end());
      std::ranges::make_heap(heap_, std::greater(), &Entry::deadline);
      prune_at_ = 2 * heap_.size();
    }
    heap_.push_back({deadline, Ref<FutureCore>::Share(&task)});
    std::ranges::push_heap(heap_, std::greater(), &Entry::deadline);
  });
  PublishEarliest();
  return earliest;
}

Ref<FutureCore> DeadlineIndex::PopExpired(Nanos now) {
  if (earliest_ > now) return {};
  const MutexLock lock(mutex_);
  if (heap_.empty() || heap_.front().deadline > now) return {};
  std::ranges::pop_heap(heap_, std::greater(), &Entry::deadline);
  Ref<FutureCore> task = std::move(heap_.back().task);
  heap_.pop_back();
  PublishEarliest();
  return task;
}

void DeadlineIndex::PublishEarliest() {
  earliest_ = heap_.empty() ? kNever : heap_.front().deadline;
}

}  // namespace drover::internal
