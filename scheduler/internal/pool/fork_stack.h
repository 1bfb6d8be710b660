// The tasks that coroutines and task groups have forked on one worker of a
// stealing pool.
//
// The worker takes the newest first, so a recursion goes depth-first and needs
// memory in proportion to its depth. Thieves take the oldest, which is the
// largest part of the recursion. Only the worker may call TryPush, PopNewestIf,
// PopNext and ReleaseSpare.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_FORK_STACK_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_FORK_STACK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/biased_lock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool/fork_count.h"

namespace drover::internal {

// An entry of a ForkStack. It owns a reference to its future.
struct Fork {
  explicit operator bool() const { return future != nullptr; }

  // Passes the reference and the tag on to a Task.
  Task ToTask() const {
    Task task = TaskAccess::ForFuture(future);
    TaskAccess::SetTag(task, tag);
    return task;
  }

  // Passes the reference on, as Dequeued::Claim does.
  Dequeued Claim(const ExecutorCore* home) const {
    auto reference = Ref<FutureCore>::Adopt(future);
    return claimed ? Dequeued{Dequeued::Kind::kClaimed, std::move(reference)}
                   : Dequeued::Claim(std::move(reference), home);
  }

  FutureCore* future = nullptr;
  const FutureCore* group = nullptr;  // As in FutureCore::forked_by.
  uint32_t tag = 0;                   // For the Sampler.
  // Whether other threads can get a reference to the future only under the
  // stack's lock. The worker may then claim the future as it pops it.
  bool guarded = false;
  bool claimed = false;
};

class alignas(kFalseSharingRange) ForkStack {
 public:
  // No recursion is that deep, so more tasks are a wide fan, for which a queue
  // is quicker and fairer.
  static constexpr int64_t kCapacity = 1'024;

  ForkStack() = default;
  ForkStack(const ForkStack&) = delete;
  ForkStack& operator=(const ForkStack&) = delete;
  ~ForkStack() {
    while (const Fork fork = PopOldest()) fork.ToTask();
  }

  BiasedLock& lock() { return size_.lock(); }

  // Sequentially consistent, as a queue's is, so that no wake-up is lost. For
  // that, a stack whose lock is biased is never empty to other threads, which
  // end the bias by trying to steal.
  bool empty() const { return size_.IsSurelyZero(); }

  // Looks at the size alone. It misses no task if the caller is the worker, or
  // the worker is asleep, since no other thread pushes.
  bool has_forks() const { return size_.Peek() > 0; }

  // Whether a thief should call PopOldest. Unlike empty(), this does not send
  // it to a lock that is busy with a group.
  bool is_worth_a_try() const {
    return has_forks() || size_.lock().is_biased();
  }

  // Fails if the stack is full. The caller holds the lock, so that listing a
  // task in its group and pushing it take the lock once.
  bool TryPush(Fork fork, const BiasedLock::Guard& held) {
    const int64_t size = size_.Peek();
    if (size == capacity_ && !TryGrow()) return false;
    At(size) = fork;
    size_.Set(size + 1, held);
    return true;
  }

  // The three ways to pop give an empty Fork if there is none.
  Fork PopOldest() {
    ForkCount::Lock size(size_);
    return size.value > 0 ? TakeOldest(size) : Fork();
  }

  // Pops the newest task if it is `wanted`, which is called under the lock.
  template <class Predicate>
  Fork PopNewestIf(Predicate wanted) {
    if (!has_forks()) return {};
    ForkCount::Lock size(size_, /*is_owner=*/true);
    if (size.value == 0 || !wanted(At(size.value - 1))) return {};
    return TakeNewest(size);
  }

  // Pops the newest task, but now and then the oldest, so that an endless chain
  // of forks cannot starve it.
  Fork PopNext() {
    ForkCount::Lock size(size_, /*is_owner=*/true);
    if (size.value <= 1) patience_ = kTurnInterval;
    if (size.value == 0) return {};
    if (size.value > 1 && ++pops_ % kPopsPerClockRead == 0 &&
        TakeTurnOfOldest(size.value))
      return TakeOldest(size);
    return TakeNewest(size);
  }

  // Frees the memory of a wide fan, if the stack is empty. The worker is about
  // to sleep, so it does not lock as the owner, which could bias the lock.
  void ReleaseSpare() {
    if (ring_.size() <= kMostKept) return;
    const ForkCount::Lock size(size_, /*is_owner=*/false);
    if (size.value > 0) return;
    ring_ = std::vector<Fork>();
    capacity_ = 0;
  }

 private:
  static constexpr size_t kMostKept = 64;
  static constexpr Nanos kTurnInterval = 1'000'000;

  static constexpr uint32_t kPopsPerClockRead = 8;

  // The task that is `index` above the oldest.
  Fork& At(int64_t index) {
    return ring_[static_cast<size_t>((oldest_ + index) & (capacity_ - 1))];
  }

  Fork TakeNewest(ForkCount::Lock& size) {
    const Fork& fork = At(--size.value);
    return {.future = fork.future,
            .tag = fork.tag,
            .claimed = fork.guarded && fork.future->word().TryClaimUnshared()};
  }

  Fork TakeOldest(ForkCount::Lock& size) {
    --size.value;
    ++oldest_;
    return At(-1);
  }

  DROVER_NOINLINE bool TryGrow() {
    std::vector<Fork> larger;
    if (capacity_ == kCapacity || !TryAllocate([&] {
          larger.resize(std::max<size_t>(2 * ring_.size(), 16));
        })) {
      return false;
    }
    for (size_t i = 0; i < ring_.size(); ++i) {
      larger[i] = At(static_cast<int64_t>(i));
    }
    ring_.swap(larger);
    oldest_ = 0;
    capacity_ = std::ssize(ring_);
    return true;
  }

  // The oldest task may start a recursion on top of the unfinished one. So
  // while the stack is higher than at the previous turn, each turn takes twice
  // as long to come, and memory grows only with the logarithm of the running
  // time.
  DROVER_NOINLINE bool TakeTurnOfOldest(int64_t size) {
    const bool has_grown = size > size_at_turn_;
    const Nanos now = CoarseNow();
    if (now - last_turn_ < (has_grown ? patience_ : kTurnInterval)) {
      return false;
    }
    if (has_grown) patience_ *= 2;
    last_turn_ = now;
    size_at_turn_ = size;
    return true;
  }

  ForkCount size_{nullptr};  // Its lock guards the other members.
  std::vector<Fork> ring_;   // Its size is a power of two.
  int64_t capacity_ = 0;     // That size, which is quicker to read here.
  int64_t oldest_ = 0;
  uint32_t pops_ = 0;
  Nanos last_turn_ = 0;
  int64_t size_at_turn_ = 0;
  Nanos patience_ = kTurnInterval;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_FORK_STACK_H_
