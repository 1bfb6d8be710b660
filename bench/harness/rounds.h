#ifndef DROVER_BENCH_HARNESS_ROUNDS_H_
#define DROVER_BENCH_HARNESS_ROUNDS_H_

#include <vector>

#include "absl/status/status.h"
#include "bench/harness/results.h"
#include "bench/harness/row.h"

namespace drover::bench {

// Runs each standing's trial once a round, on Google Benchmark, and fills in
// its figures. A row's contenders run one after the other, starting with
// another in each round, so that a slow spell of the machine hits them alike.
// Shows progress on standard error. Fails if any result was wrong.
absl::Status RunRounds(std::vector<RowResult>& results, int rounds,
                       const Config& config);

}  // namespace drover::bench

#endif  // DROVER_BENCH_HARNESS_ROUNDS_H_
