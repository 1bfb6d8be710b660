#include "drover/scheduler/internal/timers/timer_source.h"

#include <cstdint>
#include <optional>
#include <random>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/scheduler/internal/config/preset.h"

namespace drover::internal {

TimerSource::TimerSource(PoolShared& pool, TaskIntake& intake)
    : CapacityLimit(pool.ErrorAbout(absl::StatusCode::kResourceExhausted,
                                    "has max_timers unfinished timers"),
                    pool.board, timer_ended_),
      pool_(pool),
      intake_(intake) {
  intake.PollBeforeEachSubmit(*this);
}

// --- Timers that come due ---

bool TimerSource::HasWork() const {
  const Nanos next = timers_.next_work();
  return next != kNever && next <= Now();
}

// It only queues the timers. The worker then finds them in the shared queue.
bool TimerSource::RunNext(Worker& worker) {
  if (!HasWork()) return false;
  // As a searcher, it will call on another worker if it leaves work behind.
  pool_.idle.StartSearching(worker.member);
  // A worker queues a batch for each task that it runs. Unchecked, it would
  // queue most of a large set of due timers before running any, and fall ever
  // further behind. But a queue with an order of its own must see every timer
  // to keep that order.
  constexpr int64_t kEnoughWaiting = 256;
  if (pool_.run_queue.empty() ||
      pool_.run_queue.queue().order() != TaskQueue::Order::kFifo) {
    QueueDue(Now());
  } else if (pool_.admission.counts().waiting() < kEnoughWaiting) {
    // Running a task is of more use than waiting for the lock.
    QueueDue(Now(), /*wait_for_lock=*/false);
  }
  return false;
}

void TimerSource::Poll() {
  if (HasWork() && !pool_.forked()) QueueAllDue();
}

Nanos TimerSource::PollDelayed(FutureCore& future) {
  const Nanos due = timers_.DeadlineOf(future);
  if (due > Now()) return due;
  QueueAllDue();
  return kNever;  // Queueing the timer has changed its future.
}

// The lock is free between batches, so workers run the first timers meanwhile.
void TimerSource::QueueAllDue() {
  const Nanos now = Now();
  for (bool more = true; more;) {
    more = QueueDue(now);
    pool_.Announce();
  }
}

bool TimerSource::QueueDue(Nanos now, bool wait_for_lock) {
  const auto enqueue = [this](Task& timer) {
    pool_.admission.AdmitRegardless();
    if (intake_.Enqueue(timer, pool_.run_queue)) return true;
    pool_.ReleaseUnrun(/*room=*/true);  // The queue is out of memory.
    return false;
  };
  const bool more = timers_.QueueDue(now, enqueue, wait_for_lock);
  pool_.admission.NotePeak();
  return more;
}

// --- The watcher ---

Nanos TimerSource::SetAlarm(Worker& worker) {
  if (!Unwatched()) return kNever;
  const auto lock = timers_.Lock();
  if (!Unwatched()) return kNever;
  // The previous watcher would sleep on until its own alarm, even if it is a
  // thread that the pool could let go.
  if (watcher_ != nullptr &&
      pool_.threads.count() > pool_.options.threads_to_keep()) {
    pool_.idle.Wake(watcher_->member);
  }
  watcher_ = &worker;
  return watched_ = timers_.next_work();
}

void TimerSource::ClearAlarm(Worker& worker) {
  if (watched_ == kNever) return;
  const auto lock = timers_.Lock();
  if (watcher_ != &worker) return;
  watcher_ = nullptr;
  watched_ = kNever;
}

// With the lock held, no timer is armed on the strength of a thread that then
// leaves.
bool TimerSource::IfWorkerIsSpare(absl::FunctionRef<bool()> try_retire) {
  const auto lock = timers_.Lock();
  return !Unwatched() && try_retire();
}

void TimerSource::OnArmed(bool rearmed) {
  // A worker that is between tasks will see to the deadline itself, as a
  // searcher does. Waking another would be a waste.
  if (rearmed && pool_.OnOwnWorker() && this_worker->between_tasks()) {
    pool_.idle.StartSearching(this_worker->member);
  } else if (Unwatched()) {
    pool_.Announce();
  } else {
    OnMayNoLongerBeDue();
  }
}

// AwaitIdle may have seen a due timer that is cancelled or postponed before any
// worker wakes for it. If the caller is a worker, it tells AwaitIdle when it
// sleeps.
void TimerSource::OnMayNoLongerBeDue() {
  if (!pool_.OnOwnWorker()) pool_.quiescence.OnWorkRemoved();
}

void TimerSource::OnEnded(bool emptied_wheel) {
  OnMayNoLongerBeDue();
  timer_ended_.NotifyOne();
  // The watcher may have stayed only for the last timer.
  if (emptied_wheel &&
      (!pool_.running() ||
       pool_.threads.count() > pool_.options.threads_to_keep())) {
    pool_.idle.WakeAll();
  }
}

void TimerSource::OnShutdown() {
  timer_ended_.NotifyLine();
  timers_.OnShutdown();
  pool_.idle.WakeAll();
}

void TimerSource::OnDispose() {
  timers_.CancelLaterThan(Now());
  pool_.idle.WakeAll();
}

// --- Arming ---

Nanos TimerSource::Jitter(Nanos most) {
  static thread_local std::minstd_rand random(std::random_device{}());
  return std::uniform_int_distribution<Nanos>(0, most)(random);
}

TimerQueue::ArmResult TimerSource::Admit(int64_t unfinished,
                                         bool over_bound) const {
  if (pool_.threads.count() == 0) return TimerQueue::ArmResult::kNoThread;
  return over_bound || unfinished < pool_.options.max_timers()
             ? TimerQueue::ArmResult::kArmed
             : TimerQueue::ArmResult::kFull;
}

void TimerSource::OnNotArmed(Task& timer) {
  // The timer's future gets a refusal.
  intake_.Enter(*this, timer, SubmitMode::kExecute).IgnoreError();
}

void TimerSource::OnInvalid(Timer& timer, absl::string_view problem) {
  ++pool_.counters.rejected;
  timer.Drop({Invalid(pool_.options.initial(), problem),
              SinkFor(&pool_.executor, timer.metadata())});
}

AdmitResult TimerSource::TryEnter(Task& task, bool over_bound) {
  auto& timer = static_cast<Timer&>(*TaskAccess::FutureOf(task));
  for (;;) {
    switch (timers_.TryArm(timer, over_bound, Now())) {
      case TimerQueue::ArmResult::kArmed:
        static_cast<void>(TaskAccess::TakeFuture(task));
        return absl::OkStatus();
      case TimerQueue::ArmResult::kClosed:
        return pool_.closed_error;
      case TimerQueue::ArmResult::kCancelled:
        return CancelledBeforeStart();
      case TimerQueue::ArmResult::kFull:
        return std::nullopt;
      case TimerQueue::ArmResult::kNoThread:
        break;
    }
    const absl::StatusOr<bool> started =
        pool_.threads.StartThread({.ceiling = 1, .from_own_worker = false});
    if (!started.ok()) return pool_.NoThreadError(started.status());
    pool_.threads.AwaitStarts();
  }
}

// The oldest timer is the one that is due first.
AdmitResult TimerSource::ReplaceOldest(Task& task) {
  if (!pool_.executor.accepting()) return pool_.closed_error;
  Timer* const oldest = timers_.PopEarliest();
  if (oldest == nullptr) return refusal();  // They have all come due.

  AdmitResult attempt = TryEnter(task, /*over_bound=*/true);
  pool_.idle.WakeAll();  // The watcher may be waiting for the oldest.
  if (oldest->word().Claim()) {
    intake_.Evict(*oldest);
  } else {
    ++pool_.counters.cancelled;
    oldest->DropRef();
  }
  return attempt;
}

}  // namespace drover::internal
