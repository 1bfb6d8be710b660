// Tasks that are waiting for a thread: a queue, and a list in front of it.
//
// Admission bounds the live tasks, but a queue also holds stale entries and
// resumptions, and a preallocated one may be too small for them. Both are put
// right by moving entries from the head of the queue to the list, and dropping
// the stale ones on the way.
//
// Invariant: every task in the list would have been popped before those that
// it left in the queue.
//
// The list is nearly always empty, and then a pop takes no lock.
//
// A stealing worker's own run queue also keeps the tasks that are forked there,
// in an order of their own.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_RUN_QUEUE_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_RUN_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "drover/queues/lock_free_queue.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/biased_lock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/monitor/sampler.h"
#include "drover/scheduler/internal/pool/fork_stack.h"
#include "drover/scheduler/internal/pool/task_queue.h"

namespace drover::internal {

class RunQueue {
 public:
  // If `strict`, every pop locks, so that the tasks that are popped are exactly
  // the oldest even beside TakeIf.
  RunQueue(const ExecutorCore& home, std::unique_ptr<TaskQueue> queue,
           bool strict)
      : home_(home),
        queue_(std::move(queue)),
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

  // Pushes to forks(), and takes over the reference. Fails if the queue is
  // closed or has an order of its own, or there are too many forks.
  bool TryPushFork(Fork fork) {
    const BiasedLock::Guard held(forks_.lock(), /*is_owner=*/true);
    return TryPushFork(fork, held);
  }

  // The same, for a caller that holds the lock of forks(). ShutdownNow closes
  // the queue and then takes that lock, so it finds every fork that is pushed.
  bool TryPushFork(Fork fork, const BiasedLock::Guard& held) {
    if (default_ == nullptr || default_->closed()) return false;
    fork.tag = sampler_.NextTag();
    if (forks_.TryPush(fork, held)) return true;
    sampler_.Take(fork.tag);
    return false;
  }

  // Pop does not look here. Whoever pops a fork must pass it to the sampler.
  ForkStack& forks() { return forks_; }

  // Push for an entry that must not be refused, even by a closed queue.
  void PushResumption(Task& entry);

  // The caller must pass the task to the sampler.
  std::optional<Task> Pop() {
    if (strict_ || listed_.load(std::memory_order_seq_cst)) [[unlikely]] {
      return PopLocked();
    }
    if (default_ != nullptr) return default_->TryPop();
    return queue_->TryPop();
  }

  // The task that should be dropped, if any, in favour of one of `priority`.
  // Only one that IsRemovable is returned.
  std::optional<Task> PopToEvict(Priority priority);

  // Whether something is waiting that a task of `priority` may not evict.
  bool Outranks(Priority priority);

  // It looks at the queue and the forks first, since `listed_` is set before a
  // task moves from there to a list.
  DROVER_ALWAYS_INLINE bool empty() const {
    return (default_ != nullptr ? default_->empty() : queue_->empty()) &&
           forks_.empty() && !listed_.load(std::memory_order_seq_cst);
  }

  // Like empty(), for while the worker sleeps. It is not put off by a thread
  // that has the lock of the forks only to use a group.
  bool empty_while_asleep() const {
    return queue_->empty() && !forks_.has_forks() &&
           !listed_.load(std::memory_order_seq_cst);
  }

  // Whether Pop may find something. It is only a hint.
  bool has_queued() const {
    return !(default_ != nullptr ? default_->empty() : queue_->empty()) ||
           listed_.load(std::memory_order_relaxed);
  }

  // About how many entries the queue has, without forks. For a queue that has
  // no size, it says only whether there is one.
  int64_t EstimateEntries() const {
    return default_ != nullptr ? default_->size() : queue_->empty() ? 0 : 1;
  }

  // Drops the stale entries in the list and among the first `limit` of the
  // queue.
  void RemoveStaleEntries(int64_t limit);

  // Removes the entries that `wanted` accepts, and returns them oldest first.
  // It stops once it has seen `limit` live entries, so that producers cannot
  // keep it going.
  std::vector<Task> TakeIf(absl::FunctionRef<bool(const Task&)> wanted,
                           int64_t limit);

  TaskQueue& queue() const { return *queue_; }
  Sampler& sampler() { return sampler_; }
  const Sampler& sampler() const { return sampler_; }

 private:
  bool PushAfterAll(Task& task);
  bool MoveToList(int64_t limit);
  template <class Tasks>
  void DropStale(Tasks& stale);
  std::optional<Task> PopLocked();
  std::optional<Task> PopOldestTask(Priority lane);

  void UpdateListed();  // Needs `mutex_`.

  const ExecutorCore& home_;
  const std::unique_ptr<TaskQueue> queue_;
  LockFreeQueue<Task>* const default_;
  const bool strict_;
  // Set while either list has tasks, or tasks are on their way to one.
  Atomic<bool> listed_{false};
  ForkStack forks_;

  alignas(kFalseSharingRange) Mutex mutex_;
  std::list<Task> list_;
  // Entries that an eviction or TakeIf has passed over, and resumptions that
  // came after closing. They go first.
  std::list<Task> unevictable_;
  int overtakes_ = 0;  // How many urgent tasks have gone before the list's.

  Sampler sampler_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_RUN_QUEUE_H_
