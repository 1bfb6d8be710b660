// Sets Tune, with its default options, against fixed sizes on a simulated load.

#ifndef DROVER_BENCH_SIZING_SIMULATED_TRIAL_H_
#define DROVER_BENCH_SIZING_SIMULATED_TRIAL_H_

#include <cstdint>
#include <string>

#include "bench/sizing/simulated_load.h"

namespace drover::bench {

// Too many threads can make tasks hundreds of times slower, and a pool cannot
// shrink before they end. So there are two ways to count task lengths.
enum class TaskLength : uint8_t { kAsRun, kUndisturbed };

// The tuner's time to settle is 10 s or 100 task lengths, from the start or
// from the load's change. All results are throughputs.
struct SimulatedTrial {
  SimulatedTrial(const SimulatedLoad& load, TaskLength length);

  bool found_best() const {
    return share_of_best >= 0.9 && threads <= 2 * needed;
  }
  bool did_harm() const { return share_of_start < 0.9; }

  int needed = 0;  // The smallest fixed size with 95% of the best one's result.

  // For as long again after the time to settle: the median size, and that
  // size's result as a share of the best fixed size's.
  int threads = 0;
  double share_of_best = 0;
  // The share that the pool really had in that time, with its experiments and
  // with the luck of a short run.
  double measured_share = 0;

  // For four times as long after that: the result as a share of that of the
  // first size, and the share that is lost against staying at the median size.
  double share_of_start = 0;
  double cost_of_probing = 0;

  std::string log;  // A line for each change of size.
};

}  // namespace drover::bench

#endif  // DROVER_BENCH_SIZING_SIMULATED_TRIAL_H_
