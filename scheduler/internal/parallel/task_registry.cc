#include "drover/scheduler/internal/parallel/task_registry.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <vector>

namespace drover::internal {

void TaskRegistry::Add(GroupTask& task) {
  task.next_added_ = stack_.load(std::memory_order_relaxed);
  while (!stack_.compare_exchange_weak(task.next_added_, &task,
                                       std::memory_order_seq_cst)) {
  }
}

bool TaskRegistry::List(FutureCore::Dependencies& tasks, uint64_t& cursor,
                        size_t limit) {
  const MutexLock lock(mutex_);
  TakeStack();
  while (first_unfinished_ < list_.size() &&
         list_[first_unfinished_].task->IsReady()) {
    ++first_unfinished_;
  }
  auto entry = std::ranges::lower_bound(
      list_.begin() + static_cast<std::ptrdiff_t>(first_unfinished_),
      list_.end(), cursor, {}, &Entry::sequence);
  tasks.reserve(std::min(limit, static_cast<size_t>(list_.end() - entry)));
  for (; entry != list_.end() && limit > 0; ++entry) {
    cursor = entry->sequence + 1;
    if (entry->task->IsReady()) continue;
    tasks.push_back({entry->task});
    --limit;
  }
  return entry != list_.end();
}

// A task that is ready has no callable, so dropping it runs no users' code.
void TaskRegistry::Prune(int64_t unfinished) {
  const MutexLock lock(mutex_);
  TakeStack();
  if (std::ssize(list_) <= 2 * unfinished) return;
  std::erase_if(list_,
                [](const Entry& entry) { return entry.task->IsReady(); });
  first_unfinished_ = 0;
}

void TaskRegistry::TakeStack() {
  ListTaken();
  if (stack_.load(std::memory_order_seq_cst) == nullptr) return;
  taken_ = stack_.exchange(nullptr);
  ListTaken();
}

// Moves the tasks in `taken_` to `list_`. Tasks that are ready are dropped
// instead, so once every task has ended this allocates nothing.
void TaskRegistry::ListTaken() {
  size_t count = 0;
  for (GroupTask** link = &taken_; *link != nullptr;) {
    if ((*link)->IsReady()) {
      GroupTask* const ready = *link;
      *link = ready->next_added_;
      ready->DropRef();
    } else {
      link = &(*link)->next_added_;
      ++count;
    }
  }
  list_.resize(list_.size() + count);
  next_sequence_ += count;
  uint64_t sequence = next_sequence_;
  auto entry = list_.rbegin();
  for (; taken_ != nullptr; taken_ = taken_->next_added_) {
    *entry++ = {--sequence, Ref<FutureCore>::Adopt(taken_)};
  }
}

}  // namespace drover::internal
