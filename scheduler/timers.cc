#include "drover/scheduler/timers.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/os/clock.h"

namespace drover {

using internal::After;
using internal::Nanos;
using internal::ToNanos;

Timers::TimePoint Timers::Now() const {
  return TimePoint(std::chrono::nanoseconds(host_->executor().Clock()));
}

void Timers::ArmPeriodic(internal::Timer& timer, absl::Duration first,
                         absl::Duration period,
                         const TimerOptions& options) const {
  if (period <= absl::ZeroDuration()) {
    return host_->Refuse(
        timer, absl::StrCat("a timer's period (", absl::FormatDuration(period),
                            ") must be positive"));
  }
  if (options.jitter < absl::ZeroDuration()) {
    return host_->Refuse(
        timer,
        absl::StrCat("a timer's jitter (", absl::FormatDuration(options.jitter),
                     ") is negative"));
  }
  const Nanos now = host_->executor().Clock();
  timer.set_metadata(host_->executor().NewMetadata());
  timer.Restart(After(now, ToNanos(first)));
  timer.set_deadline(
      After(timer.deadline(), host_->Jitter(ToNanos(options.jitter))));
  host_->Arm(timer, now);
}

bool Timers::Move(internal::FutureCore* future, absl::Duration delay) const {
  internal::Timer* const timer =
      future != nullptr ? future->as_timer() : nullptr;
  if (timer == nullptr) return false;
  const Nanos now = host_->executor().Clock();
  return host_->Move(*timer, After(now, ToNanos(delay)), now);
}

}  // namespace drover
