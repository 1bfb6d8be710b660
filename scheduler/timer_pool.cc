#include "drover/scheduler/timer_pool.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/deadline.h"
#include "drover/scheduler/internal/blueprint.h"
#include "drover/scheduler/internal/timer_core.h"

namespace drover {

using internal::TimerCore;

TimerPool::TimerPool(internal::Blueprint blueprint, PoolOptions options)
    : Pool(new TimerCore(std::move(blueprint), std::move(options))) {}

void TimerPool::Arm(internal::Timer& timer, absl::Duration delay) {
  const internal::Nanos now = internal::Now();
  timer.set_deadline(internal::After(now, internal::ToNanos(delay)));
  static_cast<TimerCore&>(core()).Schedule(timer, now);
}

void TimerPool::ArmPeriodic(internal::Timer& timer, absl::Duration first,
                            absl::Duration period) {
  if (period > absl::ZeroDuration()) return Arm(timer, first);
  static_cast<TimerCore&>(core()).Refuse(
      timer, absl::StrCat("a timer's period (", absl::FormatDuration(period),
                          ") must be positive"));
}

}  // namespace drover
