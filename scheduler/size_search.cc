#include "drover/scheduler/size_search.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "drover/scheduler/internal/sizing/measurement.h"

namespace drover {
namespace {

// The price of size, as an exponent: twice the threads must do 5% better.
constexpr double kPrice = 0.07;

// The factors from one size to the next.
constexpr double kSmallStep = 1.18;
constexpr double kFirstStep = 2;
constexpr double kLargestStep = 4;

constexpr int kSmallSize = 16;

// What a settled search may lose by its experiments on each side, as a share of
// the result. It rests for as long as that takes, within these limits.
constexpr double kCostOfEachSide = 0.01;
constexpr absl::Duration kShortestRest = absl::Seconds(3);
constexpr absl::Duration kLongestRest = absl::Minutes(10);

// How long a burst is remembered, so that its threads are there for the next.
constexpr absl::Duration kBurstMemory = absl::Minutes(1);
constexpr absl::Duration kLongestBurst = absl::Seconds(3);

constexpr absl::Duration kLongestStandstill = absl::Seconds(10);

double PriceOf(double from, double to) { return std::pow(to / from, kPrice); }

// Whether `ratio` is further from 1 than drift or chance would put it.
bool IsFar(double ratio, double error) {
  return std::abs(std::log(ratio)) > 0.15 + 2.5 * error;
}

bool IsSlow(const TunerOptions& options,
            const internal::Measurement& measured) {
  return measured.size > kSmallSize &&
         absl::Seconds(measured.run) > 4 * options.period;
}

}  // namespace

TunerDecision SizeSearch::Step(const TunerOptions& options, int size,
                               const Usage& now) {
  const int allowed = std::clamp(size, options.floor, options.ceiling);
  const bool best_is_allowed = !best_ || (best_->size >= options.floor &&
                                          best_->size <= options.ceiling);
  if (size != size_ || size != allowed || !best_is_allowed ||
      now.time <= start_.time) {
    *this = {};
    size_ = allowed;
    start_ = now;
    ended_ = now.ended;
    progress_at_ = now.time;
    warming_up_ = size != allowed;
    reason_ = "Starting from one size, between the floor and the ceiling.";
  } else {
    NotePeak(now);
    const bool is_in_burst = IsInBurst(options, now);
    if (!SkipLateChange(options, now) && !EndStandstill(options, now) &&
        !is_in_burst) {
      Advance(options, now);
    }
  }
  waiting_ = now.waiting;
  stepped_at_ = now.time;
  return {.from = size,
          .to = size_,
          .reason = reason_,
          .best = best_ ? best_->size : size_};
}

// A backlog that was there from the start is no burst.
void SizeSearch::NotePeak(const Usage& now) {
  has_caught_up_ |= settled_ && now.waiting == 0;
  if (now.time - peak_at_ > kBurstMemory) peak_ = 0;
  if (!has_caught_up_ || 2 * now.peak <= peak_) return;
  peak_ = std::max(peak_, now.peak);
  peak_at_ = now.time;
}

// Whether a backlog has just appeared, or will soon be gone. A measurement goes
// on until it has, since a part of one burst cannot be compared with another.
bool SizeSearch::IsInBurst(const TunerOptions& options,
                           const Usage& now) const {
  if (now.waiting == 0) return false;
  if (waiting_ == 0) return now.waiting > size_;
  const int64_t drained = waiting_ - now.waiting;
  return 2 * drained > now.ended - ended_ &&
         now.waiting * options.period < drained * kLongestBurst;
}

// Where many threads crowd the CPUs, reading them all may take seconds. The
// change of size then comes long after the reading's time, so this interval is
// mostly the old size's, and that reading is itself rough. Returns whether that
// has happened, which shows in how late this step is.
bool SizeSearch::SkipLateChange(const TunerOptions& options, const Usage& now) {
  constexpr double kErrorOfSlowReading = 0.15;
  if (!best_ || changed_at_ != stepped_at_ ||
      now.time - stepped_at_ < 3 * options.period)
    return false;
  best_->error = std::max(best_->error, kErrorOfSlowReading);
  start_ = now;
  return true;
}

// Tasks that last for good may take up the whole limit, and may even be waiting
// for those in the queue. No measurement would end then, so this acts on the
// time alone. Returns whether it did.
bool SizeSearch::EndStandstill(const TunerOptions& options, const Usage& now) {
  if (std::exchange(ended_, now.ended) != now.ended || now.waiting == 0 ||
      now.running < size_) {
    progress_at_ = now.time;
    return false;
  }
  const bool has_shrunk = best_ && size_ < best_->size;
  const absl::Duration length = now.time - progress_at_;
  const absl::Duration run = absl::Seconds(best_ ? best_->run : 0);
  if (length < 4 * run ||
      length < (has_shrunk ? 1.5 * options.period : kLongestStandstill))
    return false;

  if (has_shrunk) {
    Reject(/*ratio=*/0.01, now);
    sides_[0].is_open = tries_knee_ = false;
    sides_[0].due = now.time + std::min(length / kCostOfEachSide, kLongestRest);
    shortest_run_ = HUGE_VAL;
    greatest_cpu_limit_ = 0;
    MoveTo(best_->size, now);
  } else {
    if (size_ == options.ceiling ||
        (now.cpu_limit > 0 && size_ >= now.cpu_limit))
      return false;
    // If one doubling has ended no task, the backend is stuck, and more calls
    // would only add to its load.
    if (std::exchange(ended_at_doubling_, now.ended) == now.ended &&
        !now.tasks_may_need_queue)
      return false;
    best_.reset();
    MoveTo(std::min(2 * size_, options.ceiling), now);
  }
  reason_ = "No task has ended for a while, and others are waiting.";
  progress_at_ = now.time;
  return true;
}

// --- Measuring ---

void SizeSearch::Advance(const TunerOptions& options, const Usage& now) {
  if (const std::optional<double> ratio = RatioIfHopeless(now)) {
    Reject(*ratio, now);
    return ChooseNext(options, now);
  }
  if (warming_up_) {
    if (!IsWarm(now)) return;
    // A backlog that an earlier size has left, and that is nearly gone, is no
    // part of this one's result.
    if (start_.waiting >
        2 * (now.waiting + std::max(size_ - start_.running, 0))) {
      warming_up_ = now.waiting > size_;
      start_ = now;
      return;
    }
    warming_up_ = false;
    // If the change of size took little of the interval, that can be kept.
    constexpr int kManyTurnovers = 20;
    if (now.ended - start_.ended <
        kManyTurnovers * int64_t{start_.running + size_}) {
      start_ = now;
      return;
    }
  }
  const Measurement measured(size_, start_, now, options.goal);
  if (!IsEnough(options, measured)) {
    if (!best_) AwaitBaseline(options, measured, now);
    return;
  }
  if (!best_) {
    Restart(options, measured, now);
  } else if (size_ == best_->size) {
    reason_ = size_ == options.ceiling && !measured.sufficient
                  ? "The ceiling allows no more."
                  : "No other size has done better.";
    Review(options, measured, now);
  } else if (IsBeyondBelief(measured)) {
    reason_ = "The load has changed.";
    return MoveTo(std::exchange(best_, std::nullopt)->size, now);
  } else {
    Judge(measured, now);
  }
  shortest_run_ = std::min(shortest_run_, measured.run * (1 + measured.error));
  greatest_cpu_limit_ = std::max(greatest_cpu_limit_, now.cpu_limit);
  if (std::exchange(tries_knee_, false)) {
    shortest_run_ = HUGE_VAL;
    greatest_cpu_limit_ = 0;
  }
  ChooseNext(options, now);
}

// Tasks that crowd the CPUs may take so long that there is no waiting for them.
// The first guess then stands in for the first experiment.
void SizeSearch::AwaitBaseline(const TunerOptions& options,
                               const Measurement& measured, const Usage& now) {
  reason_ = "There is too little to go on yet.";
  const int guess = std::max(2 * now.cpu_limit, options.floor);
  if (now.cpu_limit == 0 || measured.busy < 2 * guess ||
      measured.turnovers() > 0.4)
    return;
  reason_ = "The tasks are taking the CPUs from each other.";
  MoveTo(guess, now);
}

// Whether the surplus has gone, and about every running task has been replaced.
bool SizeSearch::IsWarm(const Usage& now) const {
  return now.running <= size_ &&
         now.ended - start_.ended >= std::max(start_.running, now.running);
}

// A size that is far too large may make tasks so slow that measuring it would
// take many seconds. But even if all its running tasks were to end now, it may
// already be unable to win. If so, this returns the most that it could reach.
std::optional<double> SizeSearch::RatioIfHopeless(const Usage& now) const {
  if (!best_ || size_ <= best_->size || now.running < size_ ||
      now.busy_time - start_.busy_time < 0.8 * size_ * (now.time - start_.time))
    return std::nullopt;
  const double most =
      static_cast<double>(now.ended - start_.ended + now.running) /
      absl::ToDoubleSeconds(now.time - start_.time) / best_->throughput;
  return most < std::exp(-0.3 - 2 * best_->error) ? std::optional(most)
                                                  : std::nullopt;
}

// A measurement ends as soon as it is clear, and otherwise when it has had its
// share of the time.
bool SizeSearch::IsEnough(const TunerOptions& options,
                          const Measurement& measured) const {
  if (measured.ended < (measured.saturated ? 4 : 20) ||
      measured.turnovers() < 0.4)
    return false;
  const double periods =
      measured.seconds / absl::ToDoubleSeconds(options.period);
  const auto has_had = [&](double share) {
    return periods > share - 0.1 && measured.turnovers() >= 2 * share;
  };
  // Where tasks are slow, the first step is a large one and needs no precision.
  if (!best_ && IsSlow(options, measured)) return true;
  if (!best_ || size_ == best_->size)
    return measured.error < 0.06 || has_had(2);
  return measured.error < 0.028 || has_had(settled_ ? 8 : 4) ||
         std::abs(NetGain(measured)) >
             (settled_ && NetGain(measured) > 0 ? 3 : 2) *
                 Compare(*best_, measured).error;
}

// --- Judging ---

void SizeSearch::Restart(const TunerOptions& options,
                         const Measurement& baseline, const Usage& now) {
  best_ = baseline;
  settled_ = suspects_change_ = false;
  // Too few threads show at once, but too many may make every task slow, and
  // with it the experiment. So only a small size looks up first.
  heading_up_ = size_ <= kSmallSize;
  sides_ = {Side{.is_up = false,
                 .step = IsSlow(options, baseline) ? kLargestStep : kFirstStep,
                 .due = now.time + kShortestRest},
            Side{.is_up = true,
                 .step = heading_up_ ? kLargestStep : kFirstStep,
                 .due = now.time + kShortestRest}};
  reason_ = "The load is new.";
}

// Takes a new measurement of the best size. One that is far from the earlier
// ones may span a change, or a pause, so the one after it decides.
void SizeSearch::Review(const TunerOptions& options,
                        const Measurement& measured, const Usage& now) {
  const internal::Comparison change = Compare(*best_, measured);
  if (!IsFar(change.ratio, change.error) &&
      !IsFar(measured.run / best_->run,
             std::hypot(measured.error, best_->error))) {
    suspects_change_ = false;
    const Measurement before = *best_;
    // A winner was partly chosen for its luck, so its first figures are
    // dropped.
    settled_ ? best_->Blend(measured) : void(best_ = measured);
    // A size that lost only to a lucky measurement may be tried again.
    for (Side& side : sides_) {
      side.ratio /= Compare(before, *best_).ratio;
      if (!settled_ && side.bound > 0 &&
          side.ratio > PriceOf(size_, side.bound)) {
        side = {.is_up = side.is_up, .step = kFirstStep, .due = side.due};
      }
    }
  } else if (std::exchange(suspects_change_, true)) {
    Restart(options, measured, now);
  }
}

// Twice the threads cannot do more than twice the work.
bool SizeSearch::IsBeyondBelief(const Measurement& challenger) const {
  const double most = 1.0 * challenger.size / best_->size;
  const double gain = challenger.throughput / best_->throughput;
  return best_->saturated && most > 1 && gain > most &&
         IsFar(gain / most, std::hypot(challenger.error, best_->error));
}

// The logarithm of how much better `challenger` is than the best size, after
// the price of its size.
double SizeSearch::NetGain(const Measurement& challenger) const {
  return std::log(Compare(*best_, challenger).ratio /
                  PriceOf(best_->size, challenger.size));
}

// The net gain that `challenger` needs, if that is known to within `error`.
double SizeSearch::MarginFor(const Measurement& challenger,
                             double error) const {
  constexpr double kWorthOfGoal = 0.1;
  if (challenger.meets_goal != best_->meets_goal) {
    return challenger.meets_goal ? -kWorthOfGoal : kWorthOfGoal + 2 * error;
  }
  // Growth must be more than luck. Shrinking gets the benefit of the doubt in a
  // search, as far as a real loss would still stand out.
  if (challenger.size > best_->size) return std::min(error / 2, 0.1);
  return settled_ && !tries_knee_
             ? 0
             : -std::min(error,
                         std::log(1.0 * best_->size / challenger.size) / 3);
}

void SizeSearch::Judge(const Measurement& challenger, const Usage& now) {
  const auto [ratio, error] = Compare(*best_, challenger);
  const bool is_up = challenger.size > best_->size;
  if (NetGain(challenger) <= MarginFor(challenger, error))
    return Reject(ratio, now);

  Side& ahead = sides_[is_up ? 1 : 0];
  Side& behind = sides_[is_up ? 0 : 1];
  // The steps grow, but not once growth has stopped paying in full.
  const bool falters = is_up && ratio < 0.8 * challenger.size / best_->size;
  // If it does pay, the tasks were not queueing, however quick earlier ones
  // were.
  if (is_up && !falters && challenger.run < 1.05 * best_->run)
    shortest_run_ = std::max(shortest_run_, best_->run);
  ahead.step = falters ? std::min(ahead.step, 1.5)
                       : std::min(ahead.step * ahead.step, kLargestStep);
  ahead.ratio /= ratio;
  behind = {.is_up = !is_up,
            .step = kSmallStep,
            .bound = best_->size,
            .ratio = 1 / ratio,
            .due = now.time + kShortestRest};
  reason_ = absl::StrFormat("%d did %.2f times as well as %d.", size_, ratio,
                            best_->size);
  best_ = challenger;
  heading_up_ = is_up;
}

void SizeSearch::Reject(double ratio, const Usage& now) {
  Side& side = sides_[size_ > best_->size ? 1 : 0];
  side.step = kSmallStep;
  side.bound = size_;
  side.ratio = ratio;
  // The next experiment here is a small step, and can lose only so much.
  const absl::Duration length =
      std::min(now.time - changed_at_, absl::Seconds(1 + 4 * best_->run));
  const double loss = std::clamp(
      1 - ratio, 0.03, std::max(1 - 1 / kSmallStep, 1.0 / (best_->size + 1)));
  side.due = now.time + std::clamp(length * loss / kCostOfEachSide,
                                   kShortestRest, kLongestRest);
  reason_ = absl::StrFormat("%d did %.2f times as well as %d.", size_, ratio,
                            best_->size);
}

// --- Choosing the next size ---

std::optional<SizeSearch::Candidate> SizeSearch::Propose(
    const TunerOptions& options, const Side& side, const Usage& now) const {
  const double best = best_->size;
  // An experiment in a lull says nothing about what a burst needs.
  const bool in_lull = !best_->saturated && 2 * best_->peak <= peak_;
  const int least =
      in_lull ? std::clamp(peak_, options.floor, best_->size) : options.floor;
  if (!side.is_open || (side.is_up && best_->sufficient)) return std::nullopt;

  // A step must be large enough for its effect to stand out from chance.
  const double step =
      std::max(side.step, std::min(std::exp(3 * best_->error), 1.6));
  double size = side.is_up ? best * step : best / step;
  double promise = 0;
  if (side.bound == 0) {
    promise = side.is_up == heading_up_ ? 4 : 3;
    // The first guess: no more than the CPUs, or the tasks, can use.
    if (now.cpu_limit > 0 && (side.is_up || !settled_)) {
      size = std::min(
          size, side.is_up ? std::max<double>(now.cpu_limit, best * kSmallStep)
                           : now.cpu_limit);
    }
    if (!side.is_up) size = std::min(size, 1.0 + std::max(peak_, best_->peak));
  } else {
    // A result seldom changes faster than the size does. So the most that can
    // hide between two sizes is a peak with those slopes.
    const double peak = std::sqrt(best * side.bound *
                                  (side.is_up ? side.ratio : 1 / side.ratio));
    const double gap = side.is_up ? side.bound / best : best / side.bound;
    promise = (side.is_up ? peak / best : best / peak) / PriceOf(best, peak);
    const double middle = std::sqrt(best * side.bound);
    if (promise > 1.07 + best_->error / 2) {
      size = side.is_up ? std::min(peak, middle) : std::max(peak, middle);
    } else if (gap > 1.35 + 2 * best_->error) {
      // In case it is steeper after all, the nearest size is tried too.
      size = side.is_up ? std::min(size, middle) : std::max(size, middle);
      promise = 1;
    } else {
      return std::nullopt;
    }
  }

  const auto nearest = static_cast<int>(std::lround(size));
  const int next = std::clamp(side.is_up ? std::max(nearest, best_->size + 1)
                                         : std::min(nearest, best_->size - 1),
                              least, options.ceiling);
  const bool is_beyond_cpus =
      side.is_up && now.cpu_limit > 0 && best_->size >= 2 * now.cpu_limit;
  if (next == best_->size || next == side.bound || is_beyond_cpus)
    return std::nullopt;
  return Candidate{next, promise};
}

// If tasks take far longer than they have at a smaller size, they are queueing
// for something, and Little's law says how many would do the same work with no
// queue. If they queue for the CPUs, the first guess says so. Steps would find
// that size slowly, since on a plateau each gains very little.
std::optional<int> SizeSearch::Knee(const TunerOptions& options,
                                    const Usage& now) const {
  constexpr double kMargin = 1.3;
  double knee = best_->size;
  if (2 * shortest_run_ < best_->run)
    knee = kMargin * best_->busy * shortest_run_ / best_->run;
  if (now.cpu_limit > 0 && 2 * now.cpu_limit < greatest_cpu_limit_ &&
      best_->saturated) {
    knee = std::min<double>(knee, now.cpu_limit);
  }
  const int size = std::max(static_cast<int>(std::ceil(knee)), options.floor);
  return 1.5 * size < best_->size ? std::optional(size) : std::nullopt;
}

void SizeSearch::ChooseNext(const TunerOptions& options, const Usage& now) {
  std::optional<Candidate> choice;
  for (Side& side : sides_) {
    // A settled search looks at one side at a time, from a fresh measurement.
    if (!side.is_open && !choice && now.time >= side.due &&
        size_ == best_->size && !suspects_change_) {
      side = {.is_up = side.is_up, .step = kSmallStep, .due = side.due};
    }
    const std::optional<Candidate> next = Propose(options, side, now);
    if (settled_ && !next) side.is_open = false;
    if (next && (!choice || next->promise > choice->promise)) choice = next;
  }
  const bool is_heading_up =
      choice && choice->size > best_->size && sides_[1].bound == 0;
  if (const std::optional<int> knee = Knee(options, now);
      knee && !is_heading_up) {
    choice = Candidate{*knee, 1};
    tries_knee_ = !suspects_change_;
  }
  if (suspects_change_) choice.reset();
  if (choice) {
    absl::StrAppend(&reason_, choice->size > best_->size ? " Trying more."
                                                         : " Trying fewer.");
  } else if (size_ == best_->size && !suspects_change_) {
    // The best size has been measured again, and no doubt is left.
    settled_ = true;
    for (Side& side : sides_) side.is_open = false;
  }
  MoveTo(choice ? choice->size : best_->size, now);
}

// Starts to measure `size`.
void SizeSearch::MoveTo(int size, const Usage& now) {
  start_ = now;
  if (std::exchange(size_, size) != size) {
    warming_up_ = true;
    changed_at_ = now.time;
  }
}

}  // namespace drover
