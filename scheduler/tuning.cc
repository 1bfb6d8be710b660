#include "drover/scheduler/tuning.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/pool_stats.h"
#include "drover/scheduler/internal/sizing/load.h"
#include "drover/scheduler/usage.h"

namespace drover {
namespace {

Usage UsageOf(const std::optional<LoadSnapshot>& previous,
              const LoadSnapshot& now) {
  const PoolStats& stats = now.stats;
  Usage usage = {.time = now.time,
                 .busy_time = now.busy_time,
                 .ended = stats.completed,
                 .failed = stats.failed,
                 .turned_away = stats.found_full + stats.shed + stats.expired,
                 .wait = stats.queue_wait,
                 .run = stats.run_time,
                 // A worker in a BlockingRegion has a stand-in.
                 .running = stats.active - stats.blocked,
                 .waiting = stats.queued - stats.timers};
  if (previous && previous->time < now.time) {
    const internal::Load load(*previous, now);
    usage.peak = load.threads_used;
    usage.cpu_limit = load.ThreadsToFillCpus();
  }
  return usage;
}

}  // namespace

absl::StatusOr<TunerStep> Tune(const TunerOptions& tuner, TunerState state,
                               const PoolOptions& options,
                               const LoadSnapshot& now) {
  if (absl::Status valid = tuner.Validate(); !valid.ok()) return valid;
  if (!now.threads_can_change) {
    return absl::FailedPreconditionError(
        "a single-thread executor cannot be tuned");
  }
  // An elastic pool starts from the threads that it has.
  const int size =
      std::min(std::max({options.core_threads, now.stats.threads, now.cpus}),
               options.max_threads);
  TunerDecision decision =
      state.search.Step(tuner, size, UsageOf(state.previous, now));
  decision.from = options.max_threads;
  state.previous = now;
  return TunerStep{std::move(state), std::move(decision)};
}

}  // namespace drover
