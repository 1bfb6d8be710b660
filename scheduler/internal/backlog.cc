#include "drover/scheduler/internal/backlog.h"

#include <atomic>
#include <cstdint>
#include <iterator>
#include <list>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/task.h"

namespace drover::internal {
namespace {

constexpr int64_t kSiftBatch = 256;

bool IsStale(Task& task) {
  FutureCore* const future = TaskAccess::FutureOf(task);
  // A periodic task may be queued again at any moment, and then has two
  // entries. Either serves, so the other one may still go.
  return future != nullptr && !future->word().Load().queued();
}

}  // namespace

void Backlog::NoteStale(int64_t live) {
  const int64_t stale = stale_.fetch_add(1, std::memory_order_relaxed) + 1;
  // Waiting for as many again as the list holds keeps the cost of each
  // constant.
  if (stale < kSiftBatch + next_sift_.load(std::memory_order_relaxed)) return;
  stale_.store(0, std::memory_order_relaxed);
  Sift(live + 2 * stale);
}

std::vector<Task> Backlog::CloseAndDrain() {
  queue_->Close();
  const std::lock_guard lock(mutex_);
  std::vector<Task> tasks(std::make_move_iterator(list_.begin()),
                          std::make_move_iterator(list_.end()));
  list_.clear();
  listed_.store(false, std::memory_order_seq_cst);
  while (std::optional<Task> task = queue_->TryPop()) {
    tasks.push_back(*std::move(task));
  }
  return tasks;
}

bool Backlog::PushAfterAll(Task& task) {
  while (!queue_->grows() && !queue_->closed()) {
    Sift(kSiftBatch);
    if (queue_->TryPush(task)) return true;
  }
  return false;
}

std::optional<Task> Backlog::PopLocked() {
  const std::lock_guard lock(mutex_);
  if (list_.empty()) return queue_->TryPop();
  std::optional<Task> task = std::move(list_.front());
  list_.pop_front();
  if (list_.empty()) listed_.store(false, std::memory_order_seq_cst);
  return task;
}

void Backlog::Sift(int64_t limit) {
  std::list<Task> stale;
  {
    const std::lock_guard lock(mutex_);
    listed_.store(true, std::memory_order_seq_cst);
    for (; limit > 0; --limit) {
      std::optional<Task> task = queue_->TryPop();
      if (!task) break;
      list_.push_back(*std::move(task));
    }
    for (auto next = list_.begin(); next != list_.end();) {
      const auto task = next++;
      if (IsStale(*task)) stale.splice(stale.end(), list_, task);
    }
    next_sift_.store(std::ssize(list_), std::memory_order_relaxed);
    listed_.store(!list_.empty(), std::memory_order_seq_cst);
  }
  // Unlocked: the last reference to a future takes its value with it.
  for (Task& task : stale) TaskAccess::TakeFuture(task)->DropRef();
}

}  // namespace drover::internal
