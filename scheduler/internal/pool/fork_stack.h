// The tasks that coroutines have forked on one worker of a stealing pool.
//
// The worker takes the newest first, so a recursion goes depth-first and needs
// memory in proportion to its depth. Thieves take the oldest, which is the
// largest part of the recursion. Thread-safe.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_FORK_STACK_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_FORK_STACK_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/task.h"

namespace drover::internal {

class ForkStack {
 public:
  enum class End : uint8_t { kNewest, kOldest };

  // Sequentially consistent, as a queue's is, so that no wake-up is lost.
  bool empty() const { return !has_tasks_.load(std::memory_order_seq_cst); }

  // Leaves `task` as it was, and fails, if `is_closed()` under the lock, or if
  // the stack is full. No recursion is that deep, so the tasks are then a wide
  // fan, for which a queue is quicker and fairer.
  template <class Predicate>
  bool TryPush(Task& task, Predicate is_closed) {
    constexpr size_t kCapacity = 1'024;
    const std::lock_guard lock(lock_);
    if (tasks_.size() == kCapacity || is_closed() ||
        !TryAllocate([&] { tasks_.push_back(std::move(task)); })) {
      return false;
    }
    if (tasks_.size() == 1) has_tasks_.store(true, std::memory_order_seq_cst);
    return true;
  }

  // kNewest gives the oldest task now and then, so that an endless chain of
  // forks cannot starve it.
  std::optional<Task> Pop(End end) {
    const std::lock_guard lock(lock_);
    if (tasks_.empty()) return std::nullopt;
    const bool newest = end == End::kNewest && !TakeTurnOfOldest();
    std::optional<Task> task =
        std::move(newest ? tasks_.back() : tasks_.front());
    newest ? tasks_.pop_back() : tasks_.pop_front();
    if (tasks_.empty()) {
      has_tasks_.store(false, std::memory_order_seq_cst);
      patience_ = kTurnInterval;
    }
    return task;
  }

 private:
  static constexpr Nanos kTurnInterval = 1'000'000;

  // The oldest task may start a recursion on top of the unfinished one. So
  // while the stack is higher than at the previous turn, each turn takes twice
  // as long to come, and memory grows only with the logarithm of the running
  // time.
  bool TakeTurnOfOldest() {
    const bool has_grown = tasks_.size() > size_at_turn_;
    const Nanos now = CoarseNow();
    if (now - last_turn_ < (has_grown ? patience_ : kTurnInterval))
      return false;
    if (has_grown) patience_ *= 2;
    last_turn_ = now;
    size_at_turn_ = tasks_.size();
    return true;
  }

  Atomic<bool> has_tasks_{false};
  // Idle workers poll the flag, and would otherwise take the lock's cache line.
  alignas(kCacheLine) SpinLock lock_;
  std::deque<Task> tasks_;
  Nanos last_turn_ = 0;
  size_t size_at_turn_ = 0;
  Nanos patience_ = kTurnInterval;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_FORK_STACK_H_
