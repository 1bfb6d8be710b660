#include "drover/scheduler/internal/timers/timer_queue.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/pool/submit_guard.h"

namespace drover::internal {

DROVER_FLATTEN void TimerQueue::Arm(Timer& timer, Nanos now) {
  if (TryArm(timer, /*over_bound=*/false, now) == ArmResult::kArmed)
      [[likely]] {
    return;
  }
  Task task = TaskAccess::ForFuture(&timer);
  delegate_.OnNotArmed(task);
}

TimerQueue::ArmResult TimerQueue::TryArm(Timer& timer, bool over_bound,
                                         Nanos now) {
  if (forked()) return ArmResult::kClosed;
  const SubmitGuard guard(&executor_);
  {
    const MutexLock lock(mutex_);
    if (!running() && (!executor_.accepting() || timer.repeats())) {
      return ArmResult::kClosed;
    }
    if (refuses_later_ && timer.deadline() > now) return ArmResult::kCancelled;
    const ArmResult result = delegate_.Admit(counted_ - finished_, over_bound);
    if (result != ArmResult::kArmed) return result;
    if (counted_++ == 0) executor_.AddRef();
    timer.AttachTo(*this);
    timer.word().set_home(&executor_);
    wheel_.Insert(timer, now);
    PublishNextWork();
  }
  delegate_.OnArmed(/*rearmed=*/false);
  return ArmResult::kArmed;
}

bool TimerQueue::Rearm(Timer& timer, Nanos deadline, Nanos now) {
  {
    const MutexLock lock(mutex_);
    if (!running() || !timer.word().Unclaim()) return false;
    timer.set_deadline(deadline);
    wheel_.Insert(timer, now);
    PublishNextWork();
  }
  delegate_.OnArmed(/*rearmed=*/true);
  return true;
}

bool TimerQueue::Move(Timer& timer, Nanos deadline, Nanos now) {
  if (forked()) return false;
  const SubmitGuard guard(&executor_);
  {
    const MutexLock lock(mutex_);
    if (timer.word().home() != &executor_ || refuses_later_ ||
        !timer.linked()) {
      return false;
    }
    wheel_.Remove(timer);
    timer.Restart(deadline);
    wheel_.Insert(timer, now);
    PublishNextWork();
    timer.word().NotifyChanged();  // A worker may be waiting for the old time.
    if (timer.word().Load().claimed()) return false;  // It is being cancelled.
  }
  delegate_.OnArmed(/*rearmed=*/false);
  return true;
}

void TimerQueue::Forget(Timer& timer) {
  if (forked()) return;
  // Only cancelling finds a timer still in the wheel. A worker that has run any
  // other leaves the lock to whoever is sorting the next ones.
  const bool without_lock =
      this_thread.executor == &executor_ && !timer.word().Load().cancelled();
  if (without_lock) {
    ++finished_;
    delegate_.OnEnded(/*emptied_wheel=*/false);
    // Either OnShutdown will see the increment, or this sees the shutdown.
    if (running()) return;
  }
  // The rest is under the lock, since after it the last timer to end may take
  // the executor with it.
  Ref<ExecutorCore> last;
  const MutexLock lock(mutex_);
  last = Uncount(without_lock ? 0 : 1);
  const bool linked = timer.linked();
  if (linked) {
    wheel_.Remove(timer);
    PublishNextWork();
    ++cancelled_;
    timer.DropRef();  // The wheel's reference. The caller has another.
  }
  delegate_.OnEnded(linked && wheel_.size() == 0);
}

// Takes `timers` and the finished ones off the count. If that leaves none,
// returns the reference that they shared.
Ref<ExecutorCore> TimerQueue::Uncount(int64_t timers) {
  if (finished_ != 0) timers += finished_.exchange(0);
  counted_ -= timers;
  return Ref<ExecutorCore>::Adopt(timers > 0 && counted_ == 0 ? &executor_
                                                              : nullptr);
}

void TimerQueue::PublishNextWork() {
  const Nanos next = wheel_.next_work();
  if (next != next_work_.load(std::memory_order_relaxed)) next_work_ = next;
}

Nanos TimerQueue::NextDeadline() const {
  const MutexLock lock(mutex_);
  return wheel_.next_deadline();
}

Nanos TimerQueue::DeadlineOf(FutureCore& future) const {
  const Timer* const timer = FutureCast<Timer>(&future);
  const MutexLock lock(mutex_);
  return timer != nullptr && future.word().home() == &executor_ &&
                 timer->linked()
             ? timer->deadline()
             : kNever;
}

bool TimerQueue::QueueDue(Nanos now, absl::FunctionRef<bool(Task&)> enqueue,
                          bool wait_for_lock) {
  constexpr int kBatch = 64;  // Bounds how long the lock is held.
  const auto lock =
      wait_for_lock ? Lock() : std::unique_lock(mutex_, std::try_to_lock);
  if (!lock) return true;
  bool taken = true;
  for (int i = 0; i < kBatch && taken; ++i) {
    auto* const timer = static_cast<Timer*>(wheel_.TryPopDue(now));
    if (timer == nullptr) break;
    if (TaskMetadata* const metadata = timer->metadata()) {
      metadata->StartTimeout(executor_, timer->deadline());
    }
    Task task = TaskAccess::ForFuture(timer);
    taken = enqueue(task);
    if (!taken) {
      static_cast<void>(TaskAccess::TakeFuture(task));
      wheel_.Insert(*timer, now);
    }
  }
  wheel_.CascadeAhead(now);
  PublishNextWork();
  return taken && wheel_.next_deadline() <= now;
}

Timer* TimerQueue::PopEarliest() {
  const MutexLock lock(mutex_);
  TimerNode* const node = wheel_.PopEarliest();
  PublishNextWork();
  return static_cast<Timer*>(node);
}

void TimerQueue::PopAll(std::vector<Task>& tasks) {
  const MutexLock lock(mutex_);
  while (TimerNode* const node = wheel_.PopDue(kNever)) {
    tasks.push_back(TaskAccess::ForFuture(static_cast<Timer*>(node)));
  }
  PublishNextWork();
}

void TimerQueue::OnShutdown() {
  CancelIf([](const Timer& timer) { return timer.repeats(); });
  const MutexLock lock(mutex_);
  Uncount(0);  // The caller has a reference to the executor too.
}

void TimerQueue::CancelLaterThan(Nanos now) {
  {
    const MutexLock lock(mutex_);
    refuses_later_ = true;
  }
  CancelIf([now](const Timer& timer) { return timer.deadline() > now; });
}

void TimerQueue::CancelIf(absl::FunctionRef<bool(const Timer&)> doomed) {
  // Destroying these tasks cancels them, which happens once the lock is free.
  std::vector<Task> cancelled;
  const MutexLock lock(mutex_);
  wheel_.ForEach([&](TimerNode& node) {
    auto& timer = static_cast<Timer&>(node);
    if (!doomed(timer)) return;
    wheel_.Remove(timer);
    cancelled.push_back(TaskAccess::ForFuture(&timer));
    ++cancelled_;
  });
  PublishNextWork();
}

void TimerQueue::AddStats(PoolStats& stats) const {
  const Nanos now = executor_.Clock();
  const MutexLock lock(mutex_);
  stats.timers = wheel_.size();
  stats.cancelled += cancelled_;
  // While every worker is busy, timers that are due stay in the wheel.
  if (wheel_.next_deadline() < now) {
    stats.oldest_wait =
        absl::Nanoseconds(now - std::min(now, wheel_.EstimateEarliest()));
  }
}

}  // namespace drover::internal
