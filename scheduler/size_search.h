// Finds the smallest size that gives the best measured result, by experiments
// in both directions. AutoTuner and AdaptiveSemaphore are both this search, and
// it suits any other limit on how many tasks run at once.
//
// It keeps the best size so far, and on each side the nearest size that did
// worse. It tries another size, and keeps whichever of the two measures better,
// counting a small price for each thread. Once neither side promises a gain it
// settles, and from then on tries a neighbour only now and then. A change in
// the load starts the search again. docs/sizing.md has more.

#ifndef DROVER_SCHEDULER_SIZE_SEARCH_H_
#define DROVER_SCHEDULER_SIZE_SEARCH_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "drover/scheduler/internal/sizing/measurement.h"
#include "drover/scheduler/tuner_options.h"
#include "drover/scheduler/usage.h"

namespace drover {

// A plain value that reads no clock, so it can be copied and simulated.
class SizeSearch {
 public:
  // Call it each `options.period` with the present `size` and a new reading,
  // and then apply the decision. `options` must be valid. If `size` is not what
  // the previous call decided, the search starts again from there.
  TunerDecision Step(const TunerOptions& options, int size, const Usage& now);

 private:
  using Measurement = internal::Measurement;

  // What is known of the sizes below the best, or of those above it.
  struct Side {
    bool is_up;
    double step;              // The factor from the best size to the next try.
    bool is_open = true;      // Whether the search is to look here.
    int bound = 0;            // The nearest size that did worse, or zero.
    double ratio = 1;         // Its result, as a share of the best size's.
    absl::Duration due = {};  // When a settled search looks here again.
  };

  struct Candidate {
    int size;
    double promise;  // By what factor it might beat the best size.
  };

  void Restart(const TunerOptions& options, const Measurement& baseline,
               const Usage& now);
  bool EndStandstill(const TunerOptions& options, const Usage& now);
  void Advance(const TunerOptions& options, const Usage& now);
  void AwaitBaseline(const TunerOptions& options, const Measurement& measured,
                     const Usage& now);
  bool IsWarm(const Usage& now) const;
  std::optional<double> RatioIfHopeless(const Usage& now) const;
  bool IsEnough(const TunerOptions& options, const Measurement& measured) const;

  void Review(const TunerOptions& options, const Measurement& measured,
              const Usage& now);
  bool IsBeyondBelief(const Measurement& challenger) const;
  double NetGain(const Measurement& challenger) const;
  double MarginFor(const Measurement& challenger, double error) const;
  void Judge(const Measurement& challenger, const Usage& now);
  void Reject(double ratio, const Usage& now);

  std::optional<Candidate> Propose(const TunerOptions& options,
                                   const Side& side, const Usage& now) const;
  std::optional<int> Knee(const TunerOptions& options, const Usage& now) const;
  void ChooseNext(const TunerOptions& options, const Usage& now);
  void MoveTo(int size, const Usage& now);
  void NotePeak(const Usage& now);
  bool IsInBurst(const TunerOptions& options, const Usage& now) const;
  bool SkipLateChange(const TunerOptions& options, const Usage& now);

  int size_ = 0;  // What the latest step decided.
  std::string reason_;
  absl::Duration stepped_at_ = {};
  int64_t waiting_ = 0;  // At the latest step.

  // The measurement in progress is from `start_`. After a change of size, it
  // begins again once the tasks of the old size are gone.
  Usage start_;
  absl::Duration changed_at_ = {};
  bool warming_up_ = false;

  // The count of ended tasks, and when it last moved or nothing was waiting.
  int64_t ended_ = 0;
  absl::Duration progress_at_ = {};
  int64_t ended_at_doubling_ = -1;  // When a standstill last doubled the size.

  std::optional<Measurement> best_;
  std::array<Side, 2> sides_ = {};
  bool heading_up_ = false;  // The side that is tried first.
  bool settled_ = false;
  bool suspects_change_ = false;

  // The extremes of the measurements since Knee was last tried.
  int greatest_cpu_limit_ = 0;
  double shortest_run_ = HUGE_VAL;
  bool tries_knee_ = false;

  // The most tasks that have run at once lately, and when.
  bool has_caught_up_ = false;
  int peak_ = 0;
  absl::Duration peak_at_ = {};
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_SIZE_SEARCH_H_
