#include "drover/scheduler/tuning.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "drover/scheduler/internal/monitor/load.h"

namespace drover {
namespace {

// How long a surplus of threads must last before the pool shrinks. Idle threads
// get longer, since the next burst may need them.
constexpr absl::Duration kCrowdedFor = absl::Seconds(2);
constexpr absl::Duration kIdleFor = absl::Minutes(1);

// How long a bottleneck is believed while the throughput stays the same.
constexpr absl::Duration kBottleneckFor = absl::Minutes(5);

// An interval with too little data is extended, up to this many periods.
constexpr int kMostPeriods = 20;

// Called when `decision` is to grow. Overrules it if recent growth brought no
// more throughput.
void WeighGrowth(const internal::Load& load, absl::Duration time,
                 const std::optional<TunerState::Trial>& before_growth,
                 TunerState& state, TunerDecision& decision) {
  // While threads are idle the submitters set the throughput, so it says
  // nothing about the pool's size.
  if (!load.all_threads_busy()) return;
  if (state.bottleneck &&
      (time - state.bottleneck->time > kBottleneckFor ||
       std::abs(load.throughput / state.bottleneck->throughput - 1) > 0.25)) {
    state.bottleneck.reset();
  }
  // Small steps add up, so growth is compared with the last size that gained
  // throughput. If tasks have become cheaper, the load has changed, and the
  // comparison cannot show a bottleneck.
  const double cpu_per_task = load.running / load.throughput;
  const bool gained = !before_growth ||
                      load.throughput >= 1.1 * before_growth->throughput ||
                      cpu_per_task < 0.75 * before_growth->cpu_per_task;
  if (!gained && 2 * decision.from >= 3 * before_growth->threads) {
    state.bottleneck = before_growth;
  }
  if (!state.bottleneck) {
    state.before_growth =
        gained ? TunerState::Trial{decision.from, load.throughput, cpu_per_task,
                                   time}
               : *before_growth;
    return;
  }
  decision.to = std::min(decision.from, state.bottleneck->threads);
  decision.reason = absl::StrFormat(
      "More than %d threads finished no more than its %.0f tasks a second, so "
      "the tasks are waiting for something else.",
      state.bottleneck->threads, state.bottleneck->throughput);
}

// Called when `decision` is to shrink. Postpones it until the surplus has
// lasted long enough.
void WeighShrinking(Problem problem, absl::Duration start, absl::Duration time,
                    const std::optional<TunerState::Surplus>& earlier,
                    TunerState& state, TunerDecision& decision) {
  TunerState::Surplus surplus = earlier && earlier->problem == problem
                                    ? *earlier
                                    : TunerState::Surplus{problem, start, 0};
  surplus.threads = std::max(surplus.threads, decision.to);
  const bool crowded = problem == Problem::kTooManyThreads;
  if (time - surplus.since < (crowded ? kCrowdedFor : kIdleFor)) {
    decision.to = decision.from;
    decision.reason += " Waiting to see if it lasts.";
    state.surplus = surplus;
    return;
  }
  if (crowded) {
    // Keep the size that the latest interval advises, since that reflects the
    // present load.
    state.thinned_at = time;
  } else {
    decision.to = surplus.threads;
  }
}

int Allowed(const TunerOptions& tuner, int threads) {
  return std::clamp(threads, tuner.floor, tuner.ceiling);
}

// Decides for an interval that has too few tasks for Diagnose.
void WeighFewTasks(const TunerOptions& tuner, const internal::Load& load,
                   TunerDecision& decision) {
  // A small pool of long tasks would never finish enough of them for Diagnose,
  // so it grows on this evidence alone.
  if ((load.queued > 0 || load.full_share > 0) && load.all_threads_busy() &&
      !load.limited_by_cpu()) {
    decision.to = Allowed(tuner, 2 * decision.from);
    decision.reason =
        "Few tasks finish, but every thread is blocked in one and others wait.";
  }
}

// Acts on the diagnosis of the interval from `start` to `now`, or extends the
// interval.
TunerStep Follow(const TunerOptions& tuner, const TunerState& state, int size,
                 const Diagnosis& diagnosis, const LoadSnapshot& start,
                 const LoadSnapshot& now) {
  const internal::Load load(start, now);
  const absl::Duration length = now.time - start.time;
  const int advised = diagnosis.advice.max_threads;
  TunerDecision decision = {size, Allowed(tuner, advised),
                            diagnosis.findings.empty()
                                ? "The pool is healthy."
                                : diagnosis.findings[0].text};
  if (diagnosis.Has(Problem::kTooLittleData)) {
    if (length < kMostPeriods * tuner.period) {
      return {state, std::move(decision)};
    }
    WeighFewTasks(tuner, load, decision);
    return {{.start = now}, std::move(decision)};
  }
  if (advised > size && state.before_growth && load.all_threads_busy() &&
      load.throughput * load.seconds < 4 * load.busy &&
      length < kBottleneckFor) {
    return {state,
            {size, size, "Waiting for the new threads to finish some tasks."}};
  }

  if (decision.to != advised) {
    decision.reason += advised > decision.to ? " The ceiling allows no more."
                                             : " The floor allows no fewer.";
  }
  TunerState next = {.start = now, .bottleneck = state.bottleneck};
  if (advised > size) {
    WeighGrowth(load, now.time, state.before_growth, next, decision);
  } else if (decision.to < size) {
    WeighShrinking(diagnosis.findings[0].problem, start.time, now.time,
                   state.surplus, next, decision);
  }
  return {std::move(next), std::move(decision)};
}

}  // namespace

absl::Status TunerOptions::Validate() const {
  if (floor < 1 || ceiling < floor || ceiling > PoolOptions::kMaxThreads) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "floor (%d) and ceiling (%d) must be in that order, from 1 to %d",
        floor, ceiling, PoolOptions::kMaxThreads));
  }
  if (period < absl::Milliseconds(100)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "period (", absl::FormatDuration(period), ") must be at least 100ms"));
  }
  return goal.Validate();
}

std::string TunerDecision::ToString() const {
  return absl::StrCat(from, to == from ? "" : absl::StrCat(" -> ", to),
                      " threads: ", reason);
}

absl::StatusOr<TunerStep> Tune(const TunerOptions& tuner, TunerState state,
                               const PoolOptions& options,
                               const LoadSnapshot& now) {
  if (absl::Status valid = tuner.Validate(); !valid.ok()) return valid;
  if (!now.threads_can_change) {
    return absl::FailedPreconditionError(
        "a single-thread executor cannot be tuned");
  }
  const int size = options.max_threads;
  if (!state.start || options.core_threads != size ||
      Allowed(tuner, size) != size) {
    const int first = std::min(
        std::max({options.core_threads, now.stats.threads, now.cpus}), size);
    return TunerStep{
        {.start = now},
        {size, Allowed(tuner, first),
         "Starting from one size, between the floor and the ceiling."}};
  }

  if (state.thinned_at) {
    if (now.stats.threads - now.stats.blocked <= size ||
        now.time - *state.thinned_at >= kMostPeriods * tuner.period) {
      state.thinned_at.reset();
    }
    state.start = now;
    return TunerStep{std::move(state),
                     {size, size, "Waiting for surplus threads to leave."}};
  }

  const absl::StatusOr<Diagnosis> diagnosis =
      Diagnose(options, *state.start, now, tuner.goal);
  if (!diagnosis.ok()) return diagnosis.status();
  return Follow(tuner, state, size, *diagnosis, *state.start, now);
}

}  // namespace drover
