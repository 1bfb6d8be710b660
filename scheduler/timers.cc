#include "drover/scheduler/timers.h"

#include <chrono>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/task_info.h"

namespace drover {

using internal::After;
using internal::Nanos;
using internal::ToNanos;

std::function<Timers::TimePoint()> Timers::clock() const {
  using internal::ExecutorCore;
  return [executor = internal::Ref<ExecutorCore>::Share(&queue_->executor())] {
    return TimePoint(std::chrono::nanoseconds(executor->Clock()));
  };
}

Timers::TimePoint Timers::Now() const {
  return TimePoint(std::chrono::nanoseconds(queue_->executor().Clock()));
}

void Timers::ArmPeriodic(internal::Timer& timer, absl::Duration first,
                         absl::Duration period,
                         const TimerOptions& options) const {
  const TaskInfo info = {
      .name = options.name, .priority = options.priority, .tag = options.tag};
  timer.set_metadata(info == TaskInfo() ? NewMetadata() : NewMetadata({}));
  if (timer.metadata() != nullptr) timer.metadata()->SetInfo(info);
  if (period <= absl::ZeroDuration()) {
    return queue_->Refuse(
        timer, absl::StrCat("a timer's period (", absl::FormatDuration(period),
                            ") must be positive"));
  }
  if (options.jitter < absl::ZeroDuration()) {
    return queue_->Refuse(
        timer,
        absl::StrCat("a timer's jitter (", absl::FormatDuration(options.jitter),
                     ") is negative"));
  }
  const Nanos now = queue_->executor().Clock();
  timer.Restart(After(now, ToNanos(first)));
  timer.set_deadline(
      After(timer.deadline(), queue_->Jitter(ToNanos(options.jitter))));
  queue_->Arm(timer, now);
}

bool Timers::Move(internal::FutureCore* future, absl::Duration delay) const {
  internal::Timer* const timer = internal::FutureCast<internal::Timer>(future);
  if (timer == nullptr) return false;
  const Nanos now = queue_->executor().Clock();
  return queue_->Move(*timer, After(now, ToNanos(delay)), now);
}

}  // namespace drover
