#include "drover/scheduler/internal/timers/timer_core.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool/submit_guard.h"

namespace drover::internal {

absl::Status TimerCore::Submit(Task& task, SubmitMode mode) {
  if (AnyDue() && !fork_detector_.forked()) QueueAllDueTimers();
  return PoolCore::Submit(task, mode);
}

Nanos TimerCore::PollTimer(FutureCore& future) {
  std::unique_lock lock(mutex_);
  const Timer* const timer = future.as_timer();
  const Nanos due = timer != nullptr && future.word().home() == this
                        ? timer->deadline()
                        : kNever;
  lock.unlock();
  if (due > Now()) return due;
  QueueAllDueTimers();
  return kNever;  // Queueing the timer has changed its future.
}

Nanos TimerCore::Jitter(Nanos most) {
  if (most <= 0) return 0;
  static thread_local std::minstd_rand random(std::random_device{}());
  return std::uniform_int_distribution<Nanos>(0, most)(random);
}

DROVER_FLATTEN void TimerCore::Arm(Timer& timer, Nanos now) {
  if (const AdmitResult armed = TryArm(timer, /*over_bound=*/false, now);
      armed && armed->ok()) [[likely]] {
    return;
  }
  Task task = TaskAccess::ForFuture(&timer);
  Enter(timer_limit_, task, SubmitMode::kExecute).IgnoreError();
}

void TimerCore::Refuse(Timer& timer, absl::string_view problem) {
  ++counters_.rejected;
  timer.Drop({Invalid(live_options_.initial(), problem), SinkFor(this)});
}

// Returns nothing if there is no room, or no thread.
AdmitResult TimerCore::TryArm(Timer& timer, bool over_bound, Nanos now) {
  if (fork_detector_.forked()) return ForkedError();
  const SubmitGuard guard(this);
  {
    const MutexLock lock(mutex_);
    const bool closed = state() != PoolState::kRunning;
    if (!Accepts(closed) || (closed && timer.periodic())) return closed_error_;
    if (disposing_ && timer.deadline() > now) return CancelledBeforeStart();
    if (threads_.count() == 0 || (!over_bound && IsFullLocked())) {
      return std::nullopt;
    }
    if (counted_timers_++ == 0) AddRef();
    timer.AttachTo(*this);
    wheel_.Insert(timer, now);
    PublishNextDeadline();
  }
  if (Unwatched()) Announce();
  return absl::OkStatus();
}

bool TimerCore::Rearm(Timer& timer, Nanos deadline, Nanos now) {
  {
    const MutexLock lock(mutex_);
    if (state() != PoolState::kRunning || !timer.word().Unclaim()) return false;
    timer.set_deadline(deadline);
    wheel_.Insert(timer, now);
    PublishNextDeadline();
  }
  // A worker that is between tasks will see to the deadline itself, as
  // a searcher does. Waking another would be a waste.
  if (OnOwnWorker() && this_worker->between_tasks()) {
    StartSearching(*this_worker);
  } else if (Unwatched()) {
    Announce();
  }
  return true;
}

bool TimerCore::Move(Timer& timer, Nanos deadline, Nanos now) {
  if (fork_detector_.forked()) return false;
  const SubmitGuard guard(this);
  {
    const MutexLock lock(mutex_);
    if (timer.word().home() != this || disposing_ ||
        !timer.MoveIn(wheel_, deadline, now))
      return false;
    PublishNextDeadline();
  }
  if (Unwatched()) Announce();
  return true;
}

void TimerCore::Forget(Timer& timer) {
  if (fork_detector_.forked()) return;
  // Only cancelling finds a timer still in the wheel. A worker that has run any
  // other leaves the lock to whoever is sorting the next ones.
  const bool without_lock = OnOwnWorker() && !timer.word().Load().cancelled();
  if (without_lock) {
    ++finished_timers_;
    timer_limit_.NotifyOne();
    // Either OnShutdown will see the increment, or this sees the shutdown.
    if (state() == PoolState::kRunning) return;
  }
  // All under the lock: after it, the last timer may take the pool with it.
  Ref<TimerCore> last;
  const MutexLock lock(mutex_);
  last = Uncount(without_lock ? 0 : 1);
  timer_limit_.NotifyOne();
  if (!timer.linked()) return;
  wheel_.Remove(timer);
  PublishNextDeadline();
  ++cancelled_;
  timer.DropRef();  // The wheel's. The caller has another.
  const bool watcher_may_retire =
      wheel_.size() == 0 &&
      (state() != PoolState::kRunning ||
       threads_.count() > live_options_.threads_to_keep());
  if (watcher_may_retire) idle_.WakeAll();
}

// Takes `timers` and the finished ones off the count. If that leaves none,
// returns the reference that they shared.
Ref<TimerCore> TimerCore::Uncount(int64_t timers) {
  if (finished_timers_ != 0) timers += finished_timers_.exchange(0);
  counted_timers_ -= timers;
  return timers > 0 && counted_timers_ == 0 ? Ref<TimerCore>::Adopt(this)
                                            : Ref<TimerCore>();
}

bool TimerCore::RunNext(Worker& worker) {
  if (AnyDue()) {
    // As a searcher, it will call on another worker if it leaves work behind.
    StartSearching(worker);
    // A worker queues a batch for each task that it runs. Unchecked, it would
    // queue most of a crowd before running any, and fall ever further behind.
    // A queue with priorities must see every timer, to put the urgent first.
    constexpr int64_t kEnoughWaiting = 256;
    if (run_queue_.empty() || run_queue_.queue().ranks()) {
      const MutexLock lock(mutex_);
      QueueDueTimers(Now());
    } else if (admission_.counts().waiting() < kEnoughWaiting) {
      // Running a task is of more use than waiting for the lock.
      const std::unique_lock lock(mutex_, std::try_to_lock);
      if (lock) QueueDueTimers(Now());
    }
  }
  return PoolCore::RunNext(worker);
}

bool TimerCore::AnyDue() const {
  const Nanos next = next_deadline_;
  return next != kNever && next <= Now();
}

// The lock is free between batches, so workers run the first timers meanwhile.
void TimerCore::QueueAllDueTimers() {
  const Nanos now = Now();
  for (bool more = true; more;) {
    {
      const MutexLock lock(mutex_);
      more = QueueDueTimers(now);
    }
    Announce();
  }
}

// Queues one batch of the timers that are due at `now`, and returns whether
// another call may find more. The caller holds `mutex_`, and must announce
// the timers.
bool TimerCore::QueueDueTimers(Nanos now) {
  constexpr int kBatch = 64;  // Bounds how long the lock is held.
  bool had_memory = true;
  for (int i = 0; i < kBatch && had_memory; ++i) {
    auto* const timer = static_cast<Timer*>(wheel_.TryPopDue(now));
    if (timer == nullptr) break;
    admission_.AdmitRegardless();
    Task task = TaskAccess::ForFuture(timer);
    if (!Enqueue(task, run_queue_)) {  // Out of memory. It stays due.
      static_cast<void>(TaskAccess::TakeFuture(task));
      wheel_.Insert(*timer, now);
      ReleaseUnrun();
      had_memory = false;
    }
  }
  wheel_.CascadeAhead(now);
  admission_.NotePeak();
  PublishNextDeadline();
  return had_memory && wheel_.next_deadline() <= now;
}

// A step that the wheel wants to take is watched for as a deadline is.
void TimerCore::PublishNextDeadline() {
  const Nanos next = wheel_.next_work();
  if (next != next_deadline_.load(std::memory_order_relaxed)) {
    next_deadline_ = next;
  }
}

Nanos TimerCore::SetAlarm(Worker& worker) {
  if (!Unwatched()) return kNever;
  const MutexLock lock(mutex_);
  if (!Unwatched()) return kNever;
  // It would sleep on until its own alarm, however long it has been spare.
  if (watcher_ != nullptr &&
      threads_.count() > live_options_.threads_to_keep()) {
    idle_.Wake(watcher_->member);
  }
  watcher_ = &worker;
  return watched_ = next_deadline_.load();
}

void TimerCore::ClearAlarm(Worker& worker) {
  if (watched_ == kNever) return;
  const MutexLock lock(mutex_);
  if (watcher_ != &worker) return;
  watcher_ = nullptr;
  watched_ = kNever;
}

bool TimerCore::TryRetireIdle() {
  const MutexLock lock(mutex_);
  return !Unwatched() && PoolCore::TryRetireIdle();
}

void TimerCore::OnShutdown() {
  timer_limit_.NotifyAll();
  CancelIf([](const Timer& timer) { return timer.periodic(); });
  const MutexLock lock(mutex_);
  Uncount(0);  // The caller has a reference too.
}

void TimerCore::OnDispose() {
  {
    const MutexLock lock(mutex_);
    disposing_ = true;
  }
  const Nanos now = Now();
  CancelIf([now](const Timer& timer) { return timer.deadline() > now; });
}

void TimerCore::CancelIf(absl::FunctionRef<bool(const Timer&)> doomed) {
  std::vector<Task> cancelled;  // By being destroyed, once the lock is free.
  {
    const MutexLock lock(mutex_);
    wheel_.ForEach([&](TimerNode& node) {
      auto& timer = static_cast<Timer&>(node);
      if (!doomed(timer)) return;
      wheel_.Remove(timer);
      cancelled.push_back(TaskAccess::ForFuture(&timer));
      ++cancelled_;
    });
    PublishNextDeadline();
  }
  idle_.WakeAll();
}

std::vector<Task> TimerCore::TakeUnqueued() {
  std::vector<Task> tasks;
  const MutexLock lock(mutex_);
  while (TimerNode* const node = wheel_.PopDue(kNever)) {
    tasks.push_back(TaskAccess::ForFuture(static_cast<Timer*>(node)));
  }
  PublishNextDeadline();
  return tasks;
}

void TimerCore::AddStats(PoolStats& stats) const {
  const MutexLock lock(mutex_);
  stats.timers = wheel_.size();
  stats.cancelled += cancelled_;
  // While every worker is busy, timers that are due stay in the wheel.
  if (const Nanos now = Now(); wheel_.next_deadline() < now) {
    stats.oldest_wait =
        absl::Nanoseconds(now - std::min(now, wheel_.EstimateEarliest()));
  }
}

TimerCore::TimerLimit::TimerLimit(TimerCore& pool)
    : CapacityLimit(pool.ErrorAbout(absl::StatusCode::kResourceExhausted,
                                    "has max_timers unfinished timers"),
                    pool.board_),
      pool_(pool) {}

AdmitResult TimerCore::TimerLimit::TryEnter(Task& task, bool over_bound) {
  auto& timer = static_cast<Timer&>(*TaskAccess::FutureOf(task));
  for (;;) {
    const bool had_thread = pool_.threads_.count() > 0;
    AdmitResult attempt = pool_.TryArm(timer, over_bound, Now());
    if (attempt && attempt->ok())
      static_cast<void>(TaskAccess::TakeFuture(task));
    if (attempt || (had_thread && !over_bound && pool_.IsFull()))
      return attempt;
    const absl::StatusOr<bool> started =
        pool_.threads_.StartThread({.ceiling = 1, .from_own_worker = false});
    if (!started.ok()) return pool_.NoThreadError(started.status());
    pool_.threads_.AwaitStarts();
  }
}

bool TimerCore::IsFull() const {
  const MutexLock lock(mutex_);
  return IsFullLocked();
}

bool TimerCore::IsFullLocked() const {
  return counted_timers_ - finished_timers_ >= live_options_.max_timers();
}

// The oldest timer is the one that is due first.
AdmitResult TimerCore::TimerLimit::ReplaceOldest(Task& task) {
  std::unique_lock lock(pool_.mutex_);
  if (!pool_.accepting()) {
    return pool_.closed_error_;
  }
  auto* const oldest = static_cast<Timer*>(pool_.wheel_.PopEarliest());
  if (oldest == nullptr) return refusal();  // They have all come due.
  pool_.PublishNextDeadline();
  lock.unlock();

  AdmitResult attempt = TryEnter(task, /*over_bound=*/true);
  pool_.idle_.WakeAll();  // The watcher may be waiting for the oldest.
  if (oldest->word().Claim()) {
    pool_.Evict(*oldest);
  } else {
    ++pool_.counters_.cancelled;
    oldest->DropRef();
  }
  return attempt;
}

}  // namespace drover::internal
