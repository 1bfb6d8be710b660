#include "drover/scheduler/internal/pool/run_queue.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <iterator>
#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/task.h"

namespace drover::internal {

void RunQueue::PushResumption(Task& entry) {
  if (Push(entry)) return;
  const MutexLock lock(mutex_);
  unevictable_.push_back(std::move(entry));
  UpdateListed();
}

std::vector<Task> RunQueue::TakeIf(absl::FunctionRef<bool(const Task&)> wanted,
                                   int64_t limit) {
  std::vector<Task> tasks;
  const auto take = [&](Task& task) {
    if (!IsStale(task, &home_)) --limit;
    if (!wanted(task)) return unevictable_.push_back(std::move(task));
    sampler_.Take(task);
    tasks.push_back(std::move(task));
  };
  const MutexLock lock(mutex_);
  listed_.store(true, std::memory_order_seq_cst);
  for (Task& task : std::exchange(unevictable_, {})) take(task);
  for (Task& task : std::exchange(list_, {})) take(task);
  while (limit > 0) {
    const Fork fork = forks_.PopOldest();
    std::optional<Task> task = fork ? fork.ToTask() : queue_->TryPop();
    if (!task) break;
    take(*task);
  }
  UpdateListed();
  return tasks;
}

std::optional<Task> RunQueue::PopToEvict(Priority priority) {
  std::optional<Task> task;
  for (const Priority lane :
       {Priority::kLow, Priority::kNormal, Priority::kHigh}) {
    task = PopOldestTask(lane);
    if (task || lane == priority || !queue_->has_lanes()) break;
  }
  if (task) sampler_.Take(*task);
  return task;
}

// A queue with no lanes ignores `lane`.
std::optional<Task> RunQueue::PopOldestTask(Priority lane) {
  const auto in_lane = [&](const Task& task) {
    return !queue_->has_lanes() || task.priority() == lane;
  };
  const MutexLock lock(mutex_);
  listed_.store(true, std::memory_order_seq_cst);
  std::optional<Task> task;
  for (;;) {
    if (const auto found = std::ranges::find_if(list_, in_lane);
        found != list_.end()) {
      task = std::move(*found);
      list_.erase(found);
    } else {
      task = queue_->has_lanes() ? queue_->TryPopLane(lane) : queue_->TryPop();
    }
    if (!task || IsRemovable(*task)) break;
    unevictable_.push_back(*std::move(task));
  }
  UpdateListed();
  return task;
}

bool RunQueue::Outranks(Priority priority) {
  const MutexLock lock(mutex_);
  if (!unevictable_.empty()) return true;
  return queue_->has_lanes() &&
         (queue_->HasMoreUrgent(priority) ||
          std::ranges::any_of(list_, [priority](const Task& task) {
            return task.priority() < priority;
          }));
}

bool RunQueue::PushAfterAll(Task& task) {
  constexpr int64_t kBatch = 256;
  while (!queue_->grows() && !queue_->closed() && MoveToList(kBatch)) {
    if (queue_->TryPush(task)) return true;
  }
  return false;
}

std::optional<Task> RunQueue::PopLocked() {
  // As between the lanes of a PriorityQueue, the less urgent get a share.
  constexpr int kMostOvertakes = 3;
  const MutexLock lock(mutex_);
  std::list<Task>& list = unevictable_.empty() ? list_ : unevictable_;
  if (list.empty()) return queue_->TryPop();
  if (queue_->HasMoreUrgent(list.front().priority()) &&
      overtakes_++ < kMostOvertakes) {
    for (const Priority lane : {Priority::kHigh, Priority::kNormal}) {
      if (lane == list.front().priority()) break;
      if (std::optional<Task> task = queue_->TryPopLane(lane)) return task;
    }
  }
  overtakes_ = 0;
  Task task = std::move(list.front());
  list.pop_front();
  UpdateListed();
  return task;
}

void RunQueue::UpdateListed() {
  const bool listed = !list_.empty() || !unevictable_.empty();
  if (listed != listed_.load(std::memory_order_relaxed)) {
    listed_.store(listed, std::memory_order_seq_cst);
  }
}

// It is called without the lock, since the last reference to a future may run
// users' code.
template <class Tasks>
void RunQueue::DropStale(Tasks& stale) {
  for (Task& task : stale) {
    sampler_.Take(task);
    DropStaleEntry(task);
  }
}

void RunQueue::RemoveStaleEntries(int64_t limit) {
  if (empty()) return;
  std::list<Task> stale;
  {
    const MutexLock lock(mutex_);
    for (std::list<Task>* list : {&list_, &unevictable_}) {
      for (auto next = list->begin(); next != list->end();) {
        const auto task = next++;
        if (IsStale(*task, &home_)) stale.splice(stale.end(), *list, task);
      }
    }
    UpdateListed();
  }
  DropStale(stale);
  if (queue_->order() != TaskQueue::Order::kOwn) {
    MoveToList(limit);
    return;
  }
  // The predicate is a plain function, so that a user's queue is simple to
  // write. It misses only a future that has since been queued elsewhere.
  std::vector<Task> removed;
  queue_->RemoveIf(
      [](const Task& entry) {
        FutureCore* const future = TaskAccess::FutureOf(entry);
        return future != nullptr && !future->word().Load().queued();
      },
      removed);
  DropStale(removed);
}

// Returns false if it stopped short for lack of memory.
bool RunQueue::MoveToList(int64_t limit) {
  std::list<Task> stale;
  bool had_memory = true;
  {
    const MutexLock lock(mutex_);
    listed_.store(true, std::memory_order_seq_cst);
    for (; limit > 0; --limit) {
      // The list node is allocated before the pop, so that running out of
      // memory cannot lose a task.
      had_memory = TryAllocate([&] { list_.emplace_back(); });
      if (!had_memory) break;
      std::optional<Task> task = queue_->TryPop();
      if (!task) {
        list_.pop_back();
        break;
      }
      list_.back() = *std::move(task);
      if (IsStale(list_.back(), &home_)) {
        stale.splice(stale.end(), list_, std::prev(list_.end()));
      }
    }
    UpdateListed();
  }
  DropStale(stale);
  return had_memory;
}

}  // namespace drover::internal
