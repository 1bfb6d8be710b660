// How well one size did between two readings, and how two sizes compare.

#ifndef DROVER_SCHEDULER_INTERNAL_SIZING_MEASUREMENT_H_
#define DROVER_SCHEDULER_INTERNAL_SIZING_MEASUREMENT_H_

#include "drover/scheduler/diagnose.h"
#include "drover/scheduler/usage.h"

namespace drover::internal {

// Times are in seconds, and rates are per second.
struct Measurement {
  // `after` must be later than `before`.
  Measurement(int limit, const Usage& before, const Usage& after,
              SizingGoal goal);

  // Moves the figures part of the way to those of a `later` one of the same
  // size.
  void Blend(const Measurement& later);

  // How many times the running tasks were replaced by new ones.
  double turnovers() const;

  int size;
  double seconds;
  double ended;
  double busy;        // The average number of running tasks.
  double throughput;  // Of the tasks that succeeded. It is never zero.
  double run;         // The mean.
  // The geometric mean, which a few very long tasks hardly move.
  double typical_run;
  // With a goal, the 99th percentile. Otherwise the mean, less what is
  // harmless.
  double wait;

  // The standard error of `throughput` and `run`, as a share of them.
  double error;

  // As in Usage, at the end.
  int peak;

  bool even;         // Whether all the tasks took about as long.
  bool saturated;    // Whether the limit was reached throughout.
  bool loses_tasks;  // Whether tasks failed or were turned away.
  bool meets_goal;   // False if there is none.
  // Whether so few tasks waited that a greater size could not do better.
  bool sufficient;
};

// How many times better `b` is than `a`, and the standard error of the
// logarithm of that.
struct Comparison {
  double ratio;
  double error;
};
Comparison Compare(const Measurement& a, const Measurement& b);

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_SIZING_MEASUREMENT_H_
