// A pool with timers, and no thread for them.
//
// A timer waits in the wheel until it is due. Then whoever notices moves it to
// the run queue, where it is a task like any other. Submitters of plain tasks
// notice too, so the run queue is in order of deadlines.
//
// Invariant: while the wheel has timers the pool has a thread, and if any
// worker sleeps then one will wake by the earliest deadline, or one is
// searching.
//
// The sleeper with that alarm is the watcher. A deadline that nobody watches
// counts as work under the rules in idle_set.h, and setting the alarm is how a
// worker does that work.

#ifndef DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_CORE_H_
#define DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_CORE_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool/overflow.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/timers/timer.h"
#include "drover/scheduler/internal/timers/timer_wheel.h"

namespace drover::internal {

class TimerCore final : public PoolCore, public TimerHost {
 public:
  TimerCore(ErasedPolicies policies, PoolOptions options)
      : PoolCore(std::move(policies), std::move(options)),
        TimerHost(static_cast<ExecutorCore&>(*this)) {}

  absl::Status Submit(Task& task, SubmitMode mode) override;
  Nanos PollTimer(FutureCore& future) override;

  Nanos Jitter(Nanos most) override;
  void Arm(Timer& timer, Nanos now) override;
  void Refuse(Timer& timer, absl::string_view problem) override;
  bool Rearm(Timer& timer, Nanos deadline, Nanos now) override;
  bool Move(Timer& timer, Nanos deadline, Nanos now) override;
  void Forget(Timer& timer) override;

 private:
  class TimerLimit final : public CapacityLimit {
   public:
    explicit TimerLimit(TimerCore& pool);
    AdmitResult TryEnter(Task& task, bool over_bound) override;
    AdmitResult ReplaceOldest(Task& task) override;

   private:
    TimerCore& pool_;
  };

  bool RunNext(Worker& worker) override;
  bool HasWork() const override { return PoolCore::HasWork() || AnyDue(); }
  bool NeedsWorker() const override { return HasWork() || Unwatched(); }
  Nanos SetAlarm(Worker& worker) override;
  void ClearAlarm(Worker& worker) override;
  bool TryRetireIdle() override;
  void OnShutdown() override;
  void OnDispose() override;
  void OnReconfigure() override { timer_limit_.NotifyAll(); }
  std::vector<Task> TakeUnqueued() override;
  void AddStats(PoolStats& stats) const override;

  bool IsFull() const;
  bool IsFullLocked() const;
  bool AnyDue() const;
  bool Unwatched() const { return next_deadline_ < watched_; }

  AdmitResult TryArm(Timer& timer, bool over_bound, Nanos now);
  Ref<TimerCore> Uncount(int64_t timers);
  void QueueAllDueTimers();
  bool QueueDueTimers(Nanos now);
  void CancelIf(absl::FunctionRef<bool(const Timer&)> doomed);

  // After any change to the wheel, with `mutex_` held.
  void PublishNextDeadline();

  // Written under `mutex_`.
  Atomic<Nanos> next_deadline_{kNever};
  Atomic<Nanos> watched_{kNever};

  mutable Mutex mutex_;
  Worker* watcher_ = nullptr;
  int64_t counted_timers_ = 0;  // They share one reference to the pool.
  int64_t cancelled_ = 0;       // While in the wheel.
  bool disposing_ = false;
  TimerWheel wheel_;

  // Timers that have finished but are still in `counted_timers_`.
  alignas(kFalseSharingRange) Atomic<int64_t> finished_timers_{0};

  TimerLimit timer_limit_{*this};
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_CORE_H_
