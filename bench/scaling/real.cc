// Runs one workload on the real machine, for `scaling --validate`. It prints
// the nanoseconds for each leaf, and those of a cache line's transfer.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "bench/harness/measure.h"
#include "bench/harness/program.h"
#include "bench/harness/row.h"
#include "bench/scaling/workloads.h"

ABSL_FLAG(std::string, trial, "", "The workload");
ABSL_FLAG(int, cores, 1, "Workers in the pool");
ABSL_FLAG(int64_t, leaves, 1'024, "A power of two");
ABSL_FLAG(double, leaf_nanos, 0, "The work of each leaf");

namespace drover::bench {
namespace {

absl::Status RunReal() {
  const Workload* const workload = FindWorkload(absl::GetFlag(FLAGS_trial));
  if (workload == nullptr)
    return absl::InvalidArgumentError("--trial: there is no such workload");
  const auto compute = [nanos = absl::GetFlag(FLAGS_leaf_nanos)] {
    if (nanos > 0) Burn(nanos);
  };
  compute();  // The first call measures the processor.
  std::vector<double> nanos;
  std::vector<double> transfers;
  for (int round = 0; round < 5; ++round) {
    transfers.push_back(CacheLineRoundTripNanos() / 2);
    const Figure figure = workload->run(
        {absl::GetFlag(FLAGS_cores), absl::GetFlag(FLAGS_leaves), compute});
    if (!figure.ok()) return figure.status();
    nanos.push_back(*figure);
  }
  absl::PrintF("%g\n%g\n", Median(nanos), Median(transfers));
  return absl::OkStatus();
}

}  // namespace
}  // namespace drover::bench

int main(int argc, char** argv) {
  return drover::bench::RunProgram(
      argc, argv, "runs one workload of //bench:scaling for real",
      drover::bench::RunReal);
}
