#include "drover/scheduler/internal/timers/timer.h"

#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/timers/timer_queue.h"

namespace drover::internal {

void Timer::Unlink() {
  if (TimerQueue* queue = std::exchange(queue_, nullptr)) queue->Forget(*this);
}

PeriodicTimer::PeriodicTimer(absl::Duration period, Spacing spacing,
                             const TimerOptions& options)
    : period_(ToNanos(period)),
      jitter_(ToNanos(options.jitter)),
      spacing_(spacing),
      missed_ticks_(options.missed_ticks),
      on_error_(options.on_error) {}

void PeriodicTimer::EndRun(Outcome&& outcome) {
  if (outcome.status.ok()) return;
  settled_ = on_error_ == OnError::kStop;
  if (settled_) return Settle(std::move(outcome));
  const RunScope scope(this, RunScope::CurrentExecutor());
  if (!outcome.sink) return;
  // The error goes to the timer's own executor, wherever it came from.
  queue_->executor().Report(ToNamedStatus(std::move(outcome)));
}

bool PeriodicTimer::AfterRun() {
  if (settled_) return true;
  const Nanos now = queue_->executor().Clock();
  tick_ = spacing_ == Spacing::kFixedRate
              ? NextTick(tick_, period_, now, missed_ticks_)
              : After(now, period_);
  // Once it is rearmed, the timer may be cancelled and its executor gone.
  const auto keep_alive = Ref<ExecutorCore>::Share(&queue_->executor());
  if (queue_->Rearm(*this, After(tick_, queue_->Jitter(jitter_)), now)) {
    return false;
  }
  Settle({CancelledBeforeStart()});
  return true;
}

void EndThisSeries() { this_thread.running->future()->Cancel(); }

Nanos NextTick(Nanos tick, Nanos period, Nanos now, MissedTicks missed_ticks) {
  const Nanos next = After(tick, period);
  if (next > now || missed_ticks == MissedTicks::kBurst) return next;
  if (missed_ticks == MissedTicks::kDelay) return now;
  return After(now - (now - tick) % period, period);
}

}  // namespace drover::internal
