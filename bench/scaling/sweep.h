// Runs the workloads of //bench:scaling on real threads, so that its
// predictions can be checked on a machine with many cores.

#ifndef DROVER_BENCH_SCALING_SWEEP_H_
#define DROVER_BENCH_SCALING_SWEEP_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/harness/chart.h"
#include "bench/harness/row.h"

namespace drover::bench {

struct Sweep {
  // The number of workers doubles from 1 up to `config.threads`.
  static absl::StatusOr<Sweep> Run(const Config& config, int rounds);

  std::string AsTable() const;

  std::vector<std::string> workers;
  std::vector<Series> speed_ups;  // Over one worker.
};

}  // namespace drover::bench

#endif  // DROVER_BENCH_SCALING_SWEEP_H_
