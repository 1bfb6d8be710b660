#include "drover/scheduler/internal/timer.h"

#include <algorithm>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/thread_context.h"
#include "drover/scheduler/internal/timer_core.h"

namespace drover::internal {

Ref<FutureCore> Timer::Detach() {
  if (const auto pool = Ref<TimerCore>::Adopt(std::exchange(pool_, nullptr))) {
    pool->Forget(*this);
  }
  return {};
}

bool PeriodicTimer::Run(ExecutorCore* host) {
  const RunScope scope(this);
  const absl::Status status = Call(host);
  if (!status.ok() && !AnswersStop(status, host)) ReportError(host, status);
  return status.ok();
}

void PeriodicTimer::Complete() {
  const Nanos now = Now();
  origin_ = std::min(origin_, deadline());
  const Nanos next = spacing_ == Spacing::kFixedRate
                         ? NextTick(origin_, period_, now)
                         : After(now, period_);
  if (pool_ == nullptr || !pool_->Rearm(*this, next, now)) {
    Fail(CancelledBeforeStart());
  }
}

Nanos NextTick(Nanos origin, Nanos period, Nanos now) {
  if (now < origin) return After(origin, period);
  return After(now - (now - origin) % period, period);
}

}  // namespace drover::internal
