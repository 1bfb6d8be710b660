// The futures of delayed and periodic tasks, and what they need of an executor.

#ifndef DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_H_
#define DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/scheduler/internal/timers/timer_wheel.h"
#include "drover/scheduler/timer_options.h"

namespace drover::internal {

// An executor that keeps timers, in real or in virtual time.
class TimerHost {
 public:
  ExecutorCore& executor() const { return executor_; }

  // Evenly from 0 to `most`.
  virtual Nanos Jitter(Nanos most) = 0;

  // Takes the producer's reference to `timer`, whose deadline is set. A refusal
  // goes to its future.
  virtual void Arm(Timer& timer, Nanos now) = 0;

  // Like Arm, for a timer whose arguments are wrong.
  virtual void Refuse(Timer& timer, absl::string_view problem) = 0;

  // Puts a periodic timer that has run back in the wheel, and unclaims it.
  // Returns false if it is not to run again.
  virtual bool Rearm(Timer& timer, Nanos deadline, Nanos now) = 0;

  // Gives `timer` a new deadline if it is in this host's wheel.
  virtual bool Move(Timer& timer, Nanos deadline, Nanos now) = 0;

  // Stops counting a timer that is finished, and unlinks a cancelled one.
  virtual void Forget(Timer& timer) = 0;

 protected:
  explicit TimerHost(ExecutorCore& executor) : executor_(executor) {}
  ~TimerHost() = default;

 private:
  ExecutorCore& executor_;
};

class Timer : public FutureCore, public TimerNode {
 public:
  Timer* as_timer() final { return this; }

  // For the host that accepts it, which must keep itself alive until Forget.
  void AttachTo(TimerHost& host) {
    host_ = &host;
    word().set_home(&host.executor());
  }

  // TimerHost::Move, for a host that has locked its `wheel`.
  bool MoveIn(TimerWheel& wheel, Nanos deadline, Nanos now);

  // Sets the deadline, and for a periodic timer the start of its series. Only
  // while it is not linked.
  virtual void Restart(Nanos time) { set_deadline(time); }

 protected:
  // If defaulted, it would zero the whole object first, with a slow
  // instruction.
  Timer() {}  // NOLINT(modernize-use-equals-default)

  void Unlink() final;

  TimerHost* host_ = nullptr;
};

// Its future is ready only once its series has ended.
class PeriodicTimer : public Timer {
 public:
  enum class Spacing : uint8_t { kFixedRate, kFixedDelay };

  bool periodic() const final { return true; }

  void Restart(Nanos time) final { set_deadline(tick_ = time); }

 protected:
  PeriodicTimer(absl::Duration period, Spacing spacing,
                const TimerOptions& options);

  void EndRun(Outcome outcome) final;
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

// The tick after `tick`, whose run ended at `now`.
Nanos NextTick(Nanos tick, Nanos period, Nanos now, MissedTicks missed_ticks);

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_H_
