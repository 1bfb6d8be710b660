#include "drover/sync/adaptive_semaphore.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/scheduler/size_search.h"
#include "drover/scheduler/usage.h"
#include "drover/sync/internal/permit_meter.h"

namespace drover {

AdaptiveSemaphore::AdaptiveSemaphore(
    const Timers& timers, int permits, const TunerOptions& options,
    std::function<void(const TunerDecision&)> on_decision,
    absl::string_view name)
    : Semaphore(std::min(std::max(permits, options.floor), options.ceiling),
                name),
      meter_(std::make_shared<sync_internal::PermitMeter>(timers)) {
  const absl::Status valid = options.Validate();
  state_->Observe(meter_, valid);
  if (!valid.ok()) return;
  // It does not use `this`, which a waiter that it wakes may destroy.
  auto step = [state = state_, meter = meter_, options,
               on_decision = std::move(on_decision),
               search = SizeSearch()]() mutable {
    Usage usage = meter->Read();
    usage.waiting = state->waiting();
    usage.tasks_may_need_queue = false;
    const auto size =
        static_cast<int>(std::min<int64_t>(state->size(), options.ceiling + 1));
    TunerDecision decision = search.Step(options, size, usage);
    decision.unit = "permits";
    if (on_decision) on_decision(decision);
    return decision.to == size ? absl::OkStatus() : state->Resize(decision.to);
  };
  steps_ = timers
               .ScheduleWithFixedDelay(absl::ZeroDuration(), options.period,
                                       std::move(step))
               .Detach();
  // If `timers` has refused the task, dropping the error unread reports it.
  if (steps_.IsReady()) steps_ = {};
}

AdaptiveSemaphore::~AdaptiveSemaphore() {
  if (steps_.Cancel()) steps_.Get().IgnoreError();
}

void AdaptiveSemaphore::NoteFailure() { meter_->OnFailed(); }

}  // namespace drover
