// The futures of delayed and periodic tasks.

#ifndef DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_H_
#define DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_H_

#include <cstdint>

#include "absl/time/time.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/scheduler/internal/pool/future_kind.h"
#include "drover/scheduler/internal/timers/timer_wheel.h"
#include "drover/scheduler/timer_options.h"

namespace drover::internal {

class TimerQueue;

class Timer : public FutureCore, public TimerNode {
 public:
  static constexpr FutureKind kKind = FutureKind::kTimer;

  FutureKind kind() const final { return kKind; }

  // A timer that has come due is like any other task.
  Description Describe() override {
    const FutureWord::Snapshot state = word().Load();
    return state.claimed() || state.queued() ? FutureCore::Describe()
                                             : Description{"a timer"};
  }

  // Called by the queue that accepts the timer. Unlink tells that queue when
  // the timer ends.
  void AttachTo(TimerQueue& queue) { queue_ = &queue; }

  // Sets the deadline, and for a periodic timer the start of its series. The
  // timer must not be in a wheel.
  virtual void Restart(Nanos time) { set_deadline(time); }

 protected:
  // With `= default`, value-initialisation would first zero the whole object,
  // using a slow instruction.
  Timer() {}  // NOLINT(modernize-use-equals-default)

  void Unlink() final;

  TimerQueue* queue_ = nullptr;
};

// A timer that runs repeatedly. Its future is ready only after the last run.
class PeriodicTimer : public Timer {
 public:
  enum class Spacing : uint8_t { kFixedRate, kFixedDelay };

  bool repeats() const final { return true; }

  void Restart(Nanos time) final { set_deadline(tick_ = time); }

 protected:
  PeriodicTimer(absl::Duration period, Spacing spacing,
                const TimerOptions& options);

  void EndRun(Outcome&& outcome) final;
  bool AfterRun() final;

 private:
  Nanos tick_ = 0;  // The latest deadline, before jitter.
  const Nanos period_;
  const Nanos jitter_;
  const Spacing spacing_;
  const MissedTicks missed_ticks_;
  const OnError on_error_;
  bool settled_ = false;
};

// Called from the body of a periodic task, makes this run its last.
void EndThisSeries();

// Returns the next tick of a fixed-rate timer whose run for `tick` ended at
// `now`.
Nanos NextTick(Nanos tick, Nanos period, Nanos now, MissedTicks missed_ticks);

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_H_
