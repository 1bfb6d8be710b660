#include "drover/scheduler/internal/backlog.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <iterator>
#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/invoke.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/internal/task_access.h"
#include "drover/runtime/task.h"

namespace drover::internal {
namespace {

bool IsStale(Task& task) {
  FutureCore* const future = TaskAccess::FutureOf(task);
  // A periodic task may be queued again at any moment, and then has two
  // entries. Either serves, so the other one may still go.
  return future != nullptr && !future->word().Load().queued();
}

}  // namespace

std::vector<Task> Backlog::CloseAndDrain() {
  queue_->Close();
  const MutexLock lock(mutex_);
  std::vector<Task> tasks(std::make_move_iterator(list_.begin()),
                          std::make_move_iterator(list_.end()));
  list_.clear();
  listed_.store(false, std::memory_order_seq_cst);
  while (std::optional<Task> task = queue_->TryPop()) {
    tasks.push_back(*std::move(task));
  }
  for (Task& task : tasks) sampler_.Take(task);
  return tasks;
}

std::optional<Task> Backlog::PopToEvict(Priority priority) {
  std::optional<Task> task;
  if (queue_->ranks()) {
    // Lane by lane from the lowest, and in each the list's tasks are the older.
    for (const Priority lane :
         {Priority::kLow, Priority::kNormal, Priority::kHigh}) {
      task = PopListed(lane);
      if (!task) task = queue_->TryPopLane(lane);
      if (task || lane == priority) break;
    }
  } else {
    task = Pop();
  }
  if (task) sampler_.Take(*task);
  return task;
}

bool Backlog::Outranks(Priority priority) {
  if (!queue_->ranks()) return false;
  const MutexLock lock(mutex_);
  return queue_->HasMoreUrgent(priority) ||
         std::ranges::any_of(list_, [priority](const Task& task) {
           return task.priority() < priority;
         });
}

bool Backlog::PushAfterAll(Task& task) {
  constexpr int64_t kBatch = 256;
  while (!queue_->grows() && !queue_->closed() && Sift(kBatch)) {
    if (queue_->TryPush(task)) return true;
  }
  return false;
}

std::optional<Task> Backlog::PopLocked() {
  const MutexLock lock(mutex_);
  return list_.empty() ? queue_->TryPop() : Unlist(list_.begin());
}

std::optional<Task> Backlog::PopListed(Priority priority) {
  if (!listed_.load(std::memory_order_seq_cst)) return std::nullopt;
  const MutexLock lock(mutex_);
  const auto found = std::ranges::find(list_, priority, &Task::priority);
  if (found == list_.end()) return std::nullopt;
  return Unlist(found);
}

Task Backlog::Unlist(std::list<Task>::iterator place) {
  Task task = std::move(*place);
  list_.erase(place);
  if (list_.empty()) listed_.store(false, std::memory_order_seq_cst);
  return task;
}

bool Backlog::Sift(int64_t limit) {
  if (empty()) return true;
  std::list<Task> stale;
  bool had_memory = true;
  {
    const MutexLock lock(mutex_);
    listed_.store(true, std::memory_order_seq_cst);
    for (; limit > 0; --limit) {
      // The node first, so that no task is ever without a place.
      had_memory = Allocating([&] { list_.emplace_back(); });
      if (!had_memory) break;
      std::optional<Task> task = queue_->TryPop();
      if (!task) {
        list_.pop_back();
        break;
      }
      list_.back() = *std::move(task);
    }
    for (auto next = list_.begin(); next != list_.end();) {
      const auto task = next++;
      if (IsStale(*task)) stale.splice(stale.end(), list_, task);
    }

    listed_.store(!list_.empty(), std::memory_order_seq_cst);
  }
  // Unlocked: the last reference to a future takes its value with it.
  for (Task& task : stale) {
    sampler_.Take(task);
    TaskAccess::TakeFuture(task)->DropRef();
  }
  return had_memory;
}

}  // namespace drover::internal
