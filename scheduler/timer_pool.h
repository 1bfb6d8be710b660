// What the two scheduled executors can do besides all that a Pool does.
//
//   drover::Future<int> later = timers.Schedule(absl::Seconds(5), Count);
//   drover::Future<void> beat = timers.ScheduleAtFixedRate(
//       absl::ZeroDuration(), absl::Seconds(1), Ping);
//   beat.Cancel();
//
// Timers start in order of their deadlines, ties in order of submission, and
// never early. They follow the monotonic clock. A negative delay means now, and
// a huge or infinite one never. A timer that is cancelled leaves at once.
//
// At max_timers the rejection policy applies, and the oldest timer is the one
// that is due first.

#ifndef DROVER_SCHEDULER_TIMER_POOL_H_
#define DROVER_SCHEDULER_TIMER_POOL_H_

#include <type_traits>
#include <utility>

#include "absl/time/time.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/deadline.h"
#include "drover/runtime/internal/future_state.h"
#include "drover/runtime/internal/invoke.h"
#include "drover/scheduler/internal/timer.h"
#include "drover/scheduler/pool.h"
#include "drover/scheduler/pool_options.h"

namespace drover {

class TimerPool : public Pool {
 public:
  // Like Submit, once `delay` has passed.
  template <class F>
  auto Schedule(absl::Duration delay, F&& f) {
    static_assert(internal::TaskBody<std::decay_t<F>>,
                  "Schedule() needs a callable that takes nothing or a "
                  "std::stop_token");
    using State = internal::FutureState<internal::Timer, std::decay_t<F>>;
    auto* const timer = new State(std::in_place, std::forward<F>(f));
    auto future = internal::FutureAccess::Adopt<typename State::Value>(timer);
    Arm(*timer, delay);
    return future;
  }

  // The two periodic forms run `f` until the future is cancelled or the pool is
  // shut down, and the future then gives kCancelled. Runs never overlap. One
  // that fails goes to the error handler, and the series goes on. A period that
  // is not positive gives kInvalidArgument.

  // Runs `f` after `first` plus whole periods, so it does not drift. Ticks that
  // pass while it is late or running are skipped.
  template <class F>
  Future<void> ScheduleAtFixedRate(absl::Duration first, absl::Duration period,
                                   F&& f) {
    return Repeat(first, period, Spacing::kFixedRate, std::forward<F>(f));
  }

  // Runs `f` after `first`, and then `gap` after each run has ended.
  template <class F>
  Future<void> ScheduleWithFixedDelay(absl::Duration first, absl::Duration gap,
                                      F&& f) {
    return Repeat(first, gap, Spacing::kFixedDelay, std::forward<F>(f));
  }

 protected:
  TimerPool(internal::Blueprint blueprint, PoolOptions options);

 private:
  using Spacing = internal::PeriodicTimer::Spacing;

  template <class F>
  Future<void> Repeat(absl::Duration first, absl::Duration period,
                      Spacing spacing, F&& f) {
    static_assert(internal::TaskBody<std::decay_t<F>>,
                  "a periodic task must take nothing or a std::stop_token");
    auto* const timer =
        new internal::FutureState<internal::PeriodicTimer, std::decay_t<F>>(
            std::in_place, std::forward<F>(f), internal::ToNanos(period),
            spacing);
    auto future = internal::FutureAccess::Adopt<void>(timer);
    ArmPeriodic(*timer, first, period);
    return future;
  }

  void Arm(internal::Timer& timer, absl::Duration delay);
  void ArmPeriodic(internal::Timer& timer, absl::Duration first,
                   absl::Duration period);
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_TIMER_POOL_H_
