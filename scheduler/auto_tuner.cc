#include "drover/scheduler/auto_tuner.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/timers/timer.h"

namespace drover {
namespace {

absl::StatusOr<TunerDecision> Step(internal::PoolCore& pool,
                                   const TunerOptions& tuner,
                                   TunerState& state) {
  const PoolOptions options = pool.options();
  const absl::StatusOr<LoadSnapshot> now = pool.monitor().MeasureLoad();
  if (!now.ok()) return now.status();
  absl::StatusOr<TunerStep> step = Tune(tuner, std::move(state), options, *now);
  if (!step.ok()) return step.status();
  state = std::move(step->state);
  const int size = step->decision.to;
  if (size != options.core_threads || size != options.max_threads) {
    // A pool whose core threads can expire rejects a keep_alive of zero.
    absl::Status changed = pool.Reconfigure(internal::WithThreads(
        size,
        {.keep_alive = std::max(options.keep_alive, absl::Nanoseconds(1))}));
    if (!changed.ok()) return changed;
  }
  return std::move(step->decision);
}

}  // namespace

AutoTuner::AutoTuner(Pool& pool, const Timers& timers, TunerOptions options,
                     std::function<void(const TunerDecision&)> on_decision)
    : pool_(pool) {
  auto step = [this, options, on_decision = std::move(on_decision),
               state = TunerState()]() mutable {
    auto& core = internal::PoolCoreOf(pool_);
    if (core.state() == PoolState::kRunning) {
      const absl::StatusOr<TunerDecision> decision = Step(core, options, state);
      if (decision.ok()) return on_decision ? on_decision(*decision) : void();
      if (core.state() != PoolState::kRunning) return;
      core.Report(decision.status());
      // kUnavailable may mean only that the process is out of file descriptors
      // for a moment, so try again next period.
      if (absl::IsUnavailable(decision.status())) return;
      failure_ = decision.status();
    }
    internal::EndThisSeries();
  };
  // An invalid period is raised here so that the timer accepts it. The first
  // step then reports it, through TunerOptions::Validate.
  steps_ = timers.ScheduleWithFixedDelay(
      absl::ZeroDuration(), std::max(options.period, absl::Nanoseconds(1)),
      std::move(step));
  if (steps_.IsReady()) Stop().IgnoreError();  // It reports a refusal.
}

AutoTuner::~AutoTuner() { Stop().IgnoreError(); }

absl::Status AutoTuner::Stop() {
  if (std::exchange(stopped_, true)) return failure_;
  const bool was_running = steps_.Cancel();
  // This is a refusal if `timers` had no room for the periodic task.
  const absl::Status ended = steps_.Get();
  if (!was_running && !ended.ok() && !absl::IsCancelled(ended)) {
    internal::PoolCoreOf(pool_).Report(ended);
    failure_.Update(ended);
  }
  return failure_;
}

}  // namespace drover
