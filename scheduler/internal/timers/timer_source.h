// A pool's timers, which have no thread of their own.
//
// A timer waits in the TimerQueue until it is due. Then whoever notices moves
// it to the shared run queue, where it is a task like any other. Submitters of
// plain tasks notice too, so that queue is in order of deadlines.
//
// Invariant: while there are timers the pool has a thread, and if any worker
// sleeps then one will wake by the earliest deadline, or one is searching.
//
// The sleeper with that alarm is the watcher. A deadline that nobody watches
// counts as work under the rules in idle_set.h, and setting the alarm is how a
// worker does that work.

#ifndef DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_SOURCE_H_
#define DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_SOURCE_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool/overflow.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/task_intake.h"
#include "drover/scheduler/internal/pool/work_source.h"
#include "drover/scheduler/internal/timers/timer.h"
#include "drover/scheduler/internal/timers/timer_queue.h"

namespace drover::internal {

// It is itself the pool's limit on timers.
class TimerSource final : public WorkSource,
                          private TimerQueue::Delegate,
                          private CapacityLimit {
 public:
  TimerSource(PoolShared& pool, TaskIntake& intake);

  TimerQueue& timers() { return timers_; }

 private:
  // WorkSource.
  bool RunNext(Worker& worker) override;
  bool HasWork() const override;
  bool NeedsWorker() const override { return Unwatched() || HasWork(); }
  void Poll() override;
  Nanos PollDelayed(FutureCore& future) override;
  Nanos SetAlarm(Worker& worker) override;
  void ClearAlarm(Worker& worker) override;
  bool IfWorkerIsSpare(absl::FunctionRef<bool()> try_retire) override;
  void OnReconfigure() override { timer_ended_.NotifyLine(); }
  void OnShutdown() override;
  void OnDispose() override;
  void Drain(std::vector<Task>& tasks) override { timers_.PopAll(tasks); }
  void AddStats(PoolStats& stats) const override { timers_.AddStats(stats); }

  // TimerQueue::Delegate.
  Nanos Jitter(Nanos most) override;
  void OnNotArmed(Task& timer) override;
  void OnInvalid(Timer& timer, absl::string_view problem) override;
  void OnArmed(bool rearmed) override;
  TimerQueue::ArmResult Admit(int64_t unfinished,
                              bool over_bound) const override;
  void OnEnded(bool emptied_wheel) override;

  // CapacityLimit.
  AdmitResult TryEnter(Task& task, bool over_bound) override;
  AdmitResult ReplaceOldest(Task& task) override;

  bool Unwatched() const { return timers_.next_work() < watched_; }

  // TimerQueue::QueueDue, to the shared queue. The caller must announce them.
  bool QueueDue(Nanos now, bool wait_for_lock = true);
  void QueueAllDue();
  void OnMayNoLongerBeDue();

  PoolShared& pool_;
  TaskIntake& intake_;

  // The watcher and its alarm. They are written under the lock of `timers_`.
  Atomic<Nanos> watched_{kNever};
  Worker* watcher_ = nullptr;

  EventCount timer_ended_;  // Where submitters wait at max_timers.
  TimerQueue timers_{pool_.executor, *this, &pool_.fork_detector};
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_SOURCE_H_
