// Tries the tuner on hundreds of simulated loads. docs/sizing.md has the
// results.

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "bench/harness/measure.h"
#include "bench/harness/program.h"
#include "bench/sizing/simulated_load.h"
#include "bench/sizing/simulated_trial.h"

ABSL_FLAG(uint64_t, seed, 400'000,
          "That of the first load. Choose the tuner's constants only on seeds "
          "below this default");
ABSL_FLAG(int, loads, 1'000, "How many loads to try");
ABSL_FLAG(bool, undisturbed, false,
          "Count the time to settle in the lengths that tasks have alone, and "
          "not in those that they have in the pool");
ABSL_FLAG(bool, check, false, "Fail if the tuner misses a target");
ABSL_FLAG(bool, verbose, false,
          "Show the misses, and for a single load, each change of size");

namespace drover::bench {
namespace {

struct Tally {
  void Add(const SimulatedTrial& trial) {
    found += trial.found_best() ? 1 : 0;
    harmed += trial.did_harm() ? 1 : 0;
    shares.push_back(trial.measured_share);
    confirmed += trial.found_best() && trial.measured_share >= 0.9 ? 1 : 0;
    cost += trial.cost_of_probing;
  }

  double loads() const { return static_cast<double>(shares.size()); }

  void Print(const std::string& kind) const {
    absl::PrintF("%-16s %5g %9.1f%% %12.1f%% %13.2f %7d %15.1f%%\n", kind,
                 loads(), 100 * found / loads(), 100 * confirmed / loads(),
                 Median(shares), harmed, 100 * cost / loads());
  }

  int found = 0;
  int confirmed = 0;
  int harmed = 0;
  std::vector<double> shares;
  double cost = 0;
};

void Describe(const SimulatedLoad& load, const SimulatedTrial& trial) {
  absl::PrintF(
      "Seed %d, %s, tasks of %.2g s with spread %d, from %d threads: %d for "
      "%d, %.2f of the best, "
      "%.2f of the start\n",
      load.seed, load.kind, load.after.length(), static_cast<int>(load.spread),
      load.start, trial.threads, trial.needed, trial.share_of_best,
      trial.share_of_start);
}

absl::Status Run() {
  const int loads = absl::GetFlag(FLAGS_loads);
  if (absl::Status status = InRange("loads", loads, 1, 1'000'000); !status.ok())
    return status;
  std::map<std::string, Tally> by_kind;
  Tally all;
  for (int i = 0; i < loads; ++i) {
    const auto load = SimulatedLoad::FromSeed(absl::GetFlag(FLAGS_seed) +
                                              static_cast<uint64_t>(i));
    const SimulatedTrial trial(load, absl::GetFlag(FLAGS_undisturbed)
                                         ? TaskLength::kUndisturbed
                                         : TaskLength::kAsRun);
    by_kind[load.kind].Add(trial);
    all.Add(trial);
    if (!absl::GetFlag(FLAGS_verbose)) continue;
    if (loads == 1) absl::PrintF("%s", trial.log);
    if (loads == 1 || !trial.found_best() || trial.did_harm())
      Describe(load, trial);
  }
  absl::PrintF("%-16s %5s %10s %13s %13s %7s %16s\n", "Kind", "Loads",
               "Found best", "Measured too", "Median share", "Harmed",
               "Cost of probing");
  for (const auto& [kind, tally] : by_kind) tally.Print(kind);
  all.Print("all");
  const bool met = all.found >= 0.95 * all.loads() && all.harmed == 0 &&
                   all.cost < 0.03 * all.loads();
  return met || !absl::GetFlag(FLAGS_check)
             ? absl::OkStatus()
             : absl::OutOfRangeError("the tuner missed a target");
}

}  // namespace
}  // namespace drover::bench

int main(int argc, char** argv) {
  return drover::bench::RunProgram(
      argc, argv, "tries the tuner on simulated loads", drover::bench::Run);
}
