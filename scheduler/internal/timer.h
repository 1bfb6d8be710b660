// The futures of delayed and periodic tasks.

#ifndef DROVER_SCHEDULER_INTERNAL_TIMER_H_
#define DROVER_SCHEDULER_INTERNAL_TIMER_H_

#include <cstdint>

#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/ref.h"
#include "drover/scheduler/internal/timer_wheel.h"

namespace drover::internal {

class TimerCore;

class Timer : public FutureCore, public TimerNode {
 public:
  Nanos due() const final { return deadline(); }

 protected:
  Timer() = default;

  Ref<FutureCore> Detach() final;

  // Holds a reference from when the timer is accepted until it is detached.
  TimerCore* pool_ = nullptr;

 private:
  friend class TimerCore;
};

// Its future is ready only once it has been cancelled.
class PeriodicTimer : public Timer {
 public:
  enum class Spacing : uint8_t { kFixedRate, kFixedDelay };

  bool periodic() const final { return true; }
  bool Run(ExecutorCore* host) final;
  void Complete() final;

 protected:
  PeriodicTimer(Nanos period, Spacing spacing)
      : period_(period), spacing_(spacing) {}

 private:
  Nanos origin_ = kNever;  // The first deadline, once that has come.
  const Nanos period_;
  const Spacing spacing_;
};

// The first of `origin` plus one or more whole periods that is after `now`.
Nanos NextTick(Nanos origin, Nanos period, Nanos now);

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_TIMER_H_
