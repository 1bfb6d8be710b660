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

int64_t RunsOf(const LoadSnapshot& load) {
  return load.stats.completed + load.resumptions;
}

// A job that fails has wasted all its runs. Nothing records how many those
// were, so the same share of the runs as of the jobs is taken to have failed.
double FailedRunsBetween(const LoadSnapshot& before,
                         const LoadSnapshot& after) {
  const int64_t jobs = after.stats.completed - before.stats.completed;
  const auto failed =
      static_cast<double>(after.stats.failed - before.stats.failed);
  if (jobs <= 0) return failed;
  return failed * static_cast<double>(RunsOf(after) - RunsOf(before)) /
         static_cast<double>(jobs);
}

Usage UsageOf(const TunerState& state, const LoadSnapshot& now) {
  const PoolStats& stats = now.stats;
  Usage usage = {.time = now.time,
                 .busy_time = now.busy_time,
                 .ended = RunsOf(now),
                 .failed = std::llround(state.failed_runs),
                 .turned_away = stats.found_full + stats.shed + stats.expired,
                 .wait = stats.queue_wait,
                 .run = stats.run_time,
                 // A worker in a BlockingRegion has a stand-in.
                 .running = stats.active - stats.blocked,
                 .waiting = stats.queued - stats.timers};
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
  if (state.previous)
    state.failed_runs += FailedRunsBetween(*state.previous, now);
  TunerDecision decision = state.search.Step(tuner, size, UsageOf(state, now));
  decision.from = options.max_threads;
  state.previous = now;
  return TunerStep{std::move(state), std::move(decision)};
}

}  // namespace drover
