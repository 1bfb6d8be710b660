#include "drover/scheduler/tuning.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/pool_stats.h"
#include "drover/scheduler/internal/sizing/load.h"
#include "drover/scheduler/usage.h"

namespace drover {
namespace {

int64_t TurnedAway(const PoolStats& stats) {
  return stats.found_full + stats.shed + stats.expired;
}

// Losses are counted in jobs, and work in runs. Nothing records whose
// resumptions there were, so each job that was under way gets an equal share.
void CountLostResumptions(const LoadSnapshot& before, const LoadSnapshot& after,
                          TunerState& state) {
  const PoolStats& from = before.stats;
  const PoolStats& to = after.stats;
  const int64_t jobs = to.completed - from.completed + to.suspended + to.active;
  const double share =
      static_cast<double>(after.resumptions - before.resumptions) /
      static_cast<double>(std::max<int64_t>(jobs, 1));
  state.failed_resumptions +=
      share * static_cast<double>(to.failed - from.failed);
  state.turned_away_resumptions +=
      share * static_cast<double>(TurnedAway(to) - TurnedAway(from));
}

Usage UsageOf(const TunerState& state, const LoadSnapshot& now) {
  const PoolStats& stats = now.stats;
  Usage usage = {
      .time = now.time,
      .busy_time = now.busy_time,
      .ended = stats.completed + now.resumptions,
      .failed = stats.failed + std::llround(state.failed_resumptions),
      .turned_away =
          TurnedAway(stats) + std::llround(state.turned_away_resumptions),
      .wait = stats.queue_wait,
      .run = stats.run_time,
      // A worker in a BlockingRegion has a stand-in.
      .running = stats.active - stats.blocked,
      .waiting = stats.queued - stats.timers + now.queued_resumptions};
  if (state.previous && state.previous->time < now.time) {
    const internal::Load load(*state.previous, now);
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
  if (state.previous) CountLostResumptions(*state.previous, now, state);
  TunerDecision decision = state.search.Step(tuner, size, UsageOf(state, now));
  decision.from = options.max_threads;
  state.previous = now;
  return TunerStep{std::move(state), std::move(decision)};
}

}  // namespace drover
