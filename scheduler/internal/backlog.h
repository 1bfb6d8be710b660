// Tasks that are waiting for a thread: a queue, and a list in front of it.
//
// Admission bounds the live tasks, but a queue also holds the stale entries of
// tasks that a waiter has run, and a preallocated one may have been sized for
// fewer threads than there are now. Both are put right by moving tasks from the
// head of the queue to the list and dropping the stale ones on the way.
//
// Invariant: every task in the list is older than every task in the queue.
//
// The list is nearly always empty, and then a pop takes no lock.

#ifndef DROVER_SCHEDULER_INTERNAL_BACKLOG_H_
#define DROVER_SCHEDULER_INTERNAL_BACKLOG_H_

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "drover/queues/lock_free_queue.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/sampler.h"
#include "drover/scheduler/internal/task_queue.h"

namespace drover::internal {

class Backlog {
 public:
  // If `strict`, every pop locks, so that the tasks that are popped are exactly
  // the oldest even beside CloseAndDrain.
  Backlog(std::unique_ptr<TaskQueue> queue, bool strict)
      : queue_(std::move(queue)),
        default_(queue_->as_default()),
        strict_(strict) {}

  // Fails, leaving `task` as it was, if closed or out of memory.
  bool Push(Task& task) {
    sampler_.Consider(task);
    const bool pushed = default_ != nullptr
                            ? default_->TryPush(std::move(task))
                            : queue_->TryPush(task) || PushAfterAll(task);
    if (!pushed) sampler_.Take(task);  // NOLINT(bugprone-use-after-move)
    return pushed;
  }

  // The caller must pass the task to the sampler.
  std::optional<Task> Pop() {
    if (strict_ || listed_.load(std::memory_order_seq_cst)) [[unlikely]] {
      return PopLocked();
    }
    if (default_ != nullptr) return default_->TryPop();
    return queue_->TryPop();
  }

  // The task that should be dropped, if any, in favour of one of `priority`.
  std::optional<Task> PopToEvict(Priority priority);

  // Whether a task is waiting that one of `priority` may not evict.
  bool Outranks(Priority priority);

  // The queue first: a task that has left it is covered by `listed_`.
  [[gnu::always_inline]] bool empty() const {
    return (default_ != nullptr ? default_->empty() : queue_->empty()) &&
           !listed_.load(std::memory_order_seq_cst);
  }

  // Moves up to `limit` entries to the list, and drops the stale ones in it.
  // Returns false if it stopped short for lack of memory.
  bool Sift(int64_t limit);

  // Closes the queue and returns every entry, oldest first.
  std::vector<Task> CloseAndDrain();

  TaskQueue& queue() const { return *queue_; }
  Sampler& sampler() { return sampler_; }
  const Sampler& sampler() const { return sampler_; }

 private:
  bool PushAfterAll(Task& task);
  std::optional<Task> PopLocked();
  std::optional<Task> PopListed(Priority priority);
  Task Unlist(std::list<Task>::iterator place);  // Needs `mutex_`.

  const std::unique_ptr<TaskQueue> queue_;
  LockFreeQueue<Task>* const default_;
  const bool strict_;
  // Set while the list has tasks, or tasks are on their way to it.
  Atomic<bool> listed_{false};

  alignas(kFalseSharingRange) Mutex mutex_;
  std::list<Task> list_;

  Sampler sampler_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_BACKLOG_H_
