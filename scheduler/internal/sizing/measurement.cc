#include "drover/scheduler/internal/sizing/measurement.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "absl/time/time.h"
#include "drover/runtime/histogram.h"

namespace drover::internal {
namespace {

double Seconds(absl::Duration duration) {
  return absl::ToDoubleSeconds(duration);
}

Histogram Since(Histogram histogram, const Histogram& earlier) {
  return histogram -= earlier;
}

double MeanOf(const Histogram& histogram) {
  return Seconds(histogram.sum) /
         static_cast<double>(std::max<int64_t>(histogram.count(), 1));
}

// The standard deviation as a share of the mean. It is 1 if nothing is known.
double VariationOf(const Histogram& histogram) {
  double sum = 0;
  double squares = 0;
  for (size_t bucket = 0; bucket < Histogram::kBuckets; ++bucket) {
    const double time = Seconds(Histogram::UpperBound(bucket));
    const auto count = static_cast<double>(histogram.counts[bucket]);
    sum += count * time;
    squares += count * time * time;
  }
  if (sum <= 0) return 1;
  const auto count = static_cast<double>(histogram.count());
  return std::sqrt(std::max(count * squares / (sum * sum) - 1, 0.0));
}

// It is zero if nothing is known.
double GeometricMeanOf(const Histogram& histogram) {
  if (histogram.count() <= 0) return 0;
  constexpr int kPoints = 16;
  double sum = 0;
  for (int i = 0; i < kPoints; ++i) {
    sum += std::log(
        std::max(Seconds(histogram.Percentile((i + 0.5) / kPoints)), 1e-9));
  }
  return std::exp(sum / kPoints);
}

// Where a few long tasks decide the counts, those that outlast a shrinking take
// up much of the smaller size, and make it look worse than it is. So the
// typical task then counts for half. It never speaks for the greater size,
// since it would not see a few tasks that have become far slower.
double RatioOfThroughputs(const Measurement& a, const Measurement& b,
                          double error) {
  constexpr double kRough = 0.08;
  const double ratio = b.throughput / a.throughput;
  if (error < kRough || a.size == b.size || a.typical_run == 0 ||
      b.typical_run == 0)
    return ratio;
  const double blend =
      std::sqrt(ratio * (b.busy / b.typical_run) / (a.busy / a.typical_run));
  return b.size < a.size ? std::max(ratio, blend) : std::min(ratio, blend);
}

}  // namespace

Measurement::Measurement(int limit, const Usage& before, const Usage& after,
                         SizingGoal goal)
    : size(limit),
      seconds(Seconds(after.time - before.time)),
      ended(static_cast<double>(after.ended - before.ended)),
      busy(std::max(Seconds(after.busy_time - before.busy_time) / seconds,
                    1e-9)),
      peak(after.peak),
      saturated(busy >= 0.95 * size && after.waiting > 0) {
  const double count = std::max(ended, 1.0);

  // Tasks of one length that start together also end together, so a count of
  // them may be a whole wave too high or too low. Their run time is exact. It
  // is used only if the count agrees with it to within a wave, since it leaves
  // out tasks that have yet to end, and any time between tasks.
  const Histogram runs = Since(after.run, before.run);
  const double variation = VariationOf(runs);
  even = variation < 0.15 &&
         std::abs(busy * seconds / MeanOf(runs) - ended) <= std::max(busy, 1.0);
  run = even ? MeanOf(runs) : busy * seconds / count;
  typical_run = GeometricMeanOf(runs);
  const double of_waves = (even ? 0.05 : 0.3) / std::max(turnovers(), 0.1);
  // A few tasks understate the variation, as they seldom include a long one.
  const double of_lengths =
      even ? 0 : std::hypot(variation, 2 / std::sqrt(count)) / std::sqrt(count);
  // A machine's speed varies by about 3% from one quarter second to the next.
  const double of_machine = std::hypot(0.01, 0.015 / std::sqrt(seconds));
  error = std::hypot(of_waves, of_lengths, of_machine);
  // In a steady state, the tasks that end are as long as those that run. After
  // a change they are not, and the count is then off too. Short tasks leave
  // gaps that look the same, but are soon in a steady state.
  constexpr double kSteady = 30;
  if (runs.count() > 0 && turnovers() < kSteady) {
    error = std::hypot(
        error, std::min(0.5 * std::abs(std::log(run / MeanOf(runs))), 0.25));
  }

  const double failed =
      std::clamp(static_cast<double>(after.failed - before.failed), 0.0, count);
  // Sizes at which nothing succeeds are equally bad, so the smaller one wins.
  constexpr double kNextToNothing = 1e-4;
  throughput =
      failed < count ? busy / run * (1 - failed / count) : kNextToNothing;
  const auto turned_away =
      static_cast<double>(after.turned_away - before.turned_away);
  loses_tasks = failed + turned_away > 0.01 * count;
  // Unless a queue stands, the throughput follows the chance arrivals.
  if (loses_tasks) error = std::hypot(error, 1 / std::sqrt(count));

  const Histogram waits = Since(after.wait, before.wait);
  const bool has_goal = goal.queue_wait != absl::InfiniteDuration();
  wait = has_goal ? Seconds(waits.Percentile(0.99)) : MeanOf(waits);
  // Only a few tasks of a burst are sampled. If it used up the limit, its last
  // ones may have waited for one more task than any sample did.
  if (has_goal && peak >= size) wait += run;
  // The histogram tells of an earlier queue. Little's law tells of this one.
  if (saturated) wait = static_cast<double>(after.waiting) * run / busy;
  meets_goal = has_goal && wait <= Seconds(goal.queue_wait);
  // A pool that keeps up needs no thread for the last tenth of a task's time.
  if (!has_goal && !saturated) wait = std::max(wait - 0.1 * run, 0.0);
  sufficient = turned_away <= 0.01 * count &&
               (has_goal ? meets_goal : wait <= 0.02 * run);
}

void Measurement::Blend(const Measurement& later) {
  const Measurement earlier = *this;
  *this = later;
  // The more precise one counts for more, but the figures still follow a drift.
  const double weight =
      std::max(0.25, 1 / (1 + std::pow(later.error / earlier.error, 2)));
  for (const auto figure :
       {&Measurement::busy, &Measurement::throughput, &Measurement::run,
        &Measurement::typical_run, &Measurement::wait}) {
    this->*figure = std::lerp(earlier.*figure, later.*figure, weight);
  }
  error = std::hypot((1 - weight) * earlier.error, weight * later.error);
}

double Measurement::turnovers() const { return ended / std::max(busy, 1.0); }

// While there is always another task, the result is the throughput. Otherwise
// the arrivals set that, and the result is the time that a task takes with its
// wait. The two agree for clients that each wait for their last task.
Comparison Compare(const Measurement& a, const Measurement& b) {
  const double error = std::hypot(a.error, b.error);
  // If the greater size is saturated, the other would be too, given time.
  const bool saturated = (a.saturated && (b.saturated || a.size > b.size)) ||
                         (b.saturated && b.size > a.size);
  if (a.loses_tasks || b.loses_tasks)
    return {b.throughput / a.throughput, error};
  if (saturated) return {RatioOfThroughputs(a, b, error), error};
  // Waits within the goal are as good as none.
  const bool are_free =
      a.meets_goal && b.meets_goal && !a.saturated && !b.saturated;
  const double more_wait = are_free ? 0 : b.wait - a.wait;
  const double time = a.run + (are_free ? 0 : a.wait);
  if (std::abs(std::log(b.run / a.run)) > 2.5 * error) {
    return {time / (time + more_wait + b.run - a.run), error};
  }
  // The mix of tasks changes their mean length by chance. So a small difference
  // counts only as far as it makes up for a difference in the waits.
  const double more_time =
      std::clamp(more_wait + b.run - a.run, std::min(more_wait, 0.0),
                 std::max(more_wait, 0.0));
  return {time / (time + more_time),
          std::min(error, 0.02 + std::abs(more_wait) / time)};
}

}  // namespace drover::internal
