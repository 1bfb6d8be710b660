// Predicts how Drover scales to 64 cores, by running it on a model of such a
// machine. docs/scaling.md has the method and the results.

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "bench/harness/measure.h"
#include "bench/harness/program.h"
#include "bench/harness/row.h"
#include "bench/scaling/machine.h"
#include "bench/scaling/workloads.h"
#include "tests/sim/simulator.h"

ABSL_FLAG(std::string, filter, "",
          "Run only the workloads whose names contain this");
ABSL_FLAG(bool, check, false, "Fail unless each workload reaches its speed-up");
ABSL_FLAG(bool, validate, false,
          "Compare the model with this machine, on one and two cores");
ABSL_FLAG(double, transfer_nanos, drover::bench::Costs().transfer,
          "What it takes to fetch a cache line from another core");
ABSL_FLAG(std::string, trial, "",
          "Run this workload once, with the next three flags, and print its "
          "nanoseconds for each leaf");
ABSL_FLAG(int, cores, 64, "The most cores to model: a power of two");
ABSL_FLAG(int64_t, leaves, 1'024, "A power of two, from 64");
ABSL_FLAG(double, leaf_nanos, 0, "The work of each leaf");

namespace drover::bench {
namespace {

// A process can hold only one simulation, and so ends here.
[[noreturn]] void RunTrial(const Workload& workload) {
  const int cores = absl::GetFlag(FLAGS_cores);
  const int64_t leaves = absl::GetFlag(FLAGS_leaves);
  Machine machine(cores, {.transfer = absl::GetFlag(FLAGS_transfer_nanos)});
  const auto compute = [&machine, nanos = absl::GetFlag(FLAGS_leaf_nanos)] {
    machine.Compute(sim::Simulator::Get()->thread_number(), nanos);
  };
  Figure nanos;
  sim::Simulator::Run(machine, [&] {
    nanos =
        workload.run({cores, leaves, compute, [&] { machine.ForgetWaits(); }});
  });
  if (nanos.ok()) {
    absl::PrintF(
        "%g\n%s", *nanos,
        machine.DescribeWaits(9, *nanos * static_cast<double>(leaves * cores)));
  } else {
    absl::FPrintF(stderr, "%s\n", nanos.status().ToString());
  }
  std::fflush(nullptr);
  std::_Exit(nanos.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

struct Output {
  double nanos = 0;
  std::string rest;
};

absl::StatusOr<Output> RunProcess(const std::string& program,
                                  const Workload& workload, int cores,
                                  int64_t leaves, double leaf_nanos) {
  const absl::StatusOr<std::string> text = OutputOf(
      absl::StrCat(program, " --trial=", workload.name, " --cores=", cores,
                   " --leaves=", leaves, " --leaf_nanos=", leaf_nanos));
  if (!text.ok()) return text.status();
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(*text, absl::MaxSplits('\n', 1));
  Output output = {.rest = parts.second};
  if (absl::SimpleAtod(parts.first, &output.nanos)) return output;
  return absl::InternalError(absl::StrCat(workload.name, " gave no figure"));
}

// The first call must come before RunProgram, which leaves the folder of
// runfiles. A path's operator<< quotes it.
const std::string& RealProgram() {
  static const auto* const command = new std::string(absl::StrFormat(
      "%s",
      absl::FormatStreamed(std::filesystem::absolute("bench/scaling_real"))));
  return *command;
}

std::string ModelWith(double transfer_nanos) {
  return absl::StrCat("/proc/", getpid(),
                      "/exe --transfer_nanos=", transfer_nanos);
}

// On many cores, the least change in timing changes who steals what, and the
// result by some percent. So the figure for the most cores is the median of
// three runs, whose transfers differ by 1%.
absl::StatusOr<Output> RunModel(const Workload& workload, int cores) {
  const int spread = cores == absl::GetFlag(FLAGS_cores) ? 1 : 0;
  std::vector<Output> outputs;
  for (int percent = 100 - spread; percent <= 100 + spread; ++percent) {
    const absl::StatusOr<Output> output = RunProcess(
        ModelWith(absl::GetFlag(FLAGS_transfer_nanos) * percent / 100),
        workload, cores, workload.leaves_per_core * cores, workload.leaf_nanos);
    if (!output.ok()) return output.status();
    outputs.push_back(*output);
  }
  std::ranges::sort(outputs, {}, &Output::nanos);
  return outputs[outputs.size() / 2];
}

// Prints a row of the table, and adds the workload's misses to `missed`.
absl::Status Predict(const Workload& workload, std::string& missed) {
  std::map<int, double> speed_ups;
  double one_core = 0;
  std::string waits;
  absl::PrintF("%-16s", workload.name);
  for (int cores = 1; cores <= absl::GetFlag(FLAGS_cores); cores *= 2) {
    const absl::StatusOr<Output> output = RunModel(workload, cores);
    if (!output.ok()) return output.status();
    if (cores == 1) one_core = output->nanos;
    absl::PrintF(" %5.1f", speed_ups[cores] = one_core / output->nanos);
    waits = output->rest;
  }
  absl::PrintF("\n%s%s", waits, waits.empty() ? "" : "\n");
  std::fflush(stdout);
  if (workload.wanted_speed_up > 0 &&
      (speed_ups[64] < workload.wanted_speed_up ||
       speed_ups[64] < speed_ups[16])) {
    absl::StrAppendFormat(&missed, " %s (%.1f, of %g)", workload.name,
                          speed_ups[64], workload.wanted_speed_up);
  }
  return absl::OkStatus();
}

// The model gets the time of a transfer from the real run beside it, and
// nothing else.
absl::Status Validate(const Workload& workload, std::vector<double>& errors) {
  constexpr int64_t kLeaves = 32'768;
  for (const double leaf_nanos : {0, 1'000}) {
    for (const int cores : {1, 2}) {
      const absl::StatusOr<Output> real =
          RunProcess(RealProgram(), workload, cores, kLeaves, leaf_nanos);
      if (!real.ok()) return real.status();
      double transfer = 0;
      if (!absl::SimpleAtod(real->rest, &transfer)) {
        return absl::InternalError("the real run gave no time for a transfer");
      }
      const absl::StatusOr<Output> model =
          RunProcess(ModelWith(transfer), workload, cores, kLeaves, leaf_nanos);
      if (!model.ok()) return model.status();
      errors.push_back(100 * (model->nanos / real->nanos - 1));
      absl::PrintF("%-16s %5g %5d %8.0f %8.1f %8.1f %+6.0f%%\n", workload.name,
                   leaf_nanos, cores, transfer, real->nanos, model->nanos,
                   errors.back());
      errors.back() = std::abs(errors.back());
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFlags() {
  const int cores = absl::GetFlag(FLAGS_cores);
  const int64_t leaves = absl::GetFlag(FLAGS_leaves);
  absl::Status status =
      InRange("cores", cores, absl::GetFlag(FLAGS_check) ? 64 : 1, 64);
  status.Update(InRange<int64_t>("leaves", leaves, 64, 1 << 19));
  status.Update(
      InRange("transfer_nanos", absl::GetFlag(FLAGS_transfer_nanos), 0.0, 1e4));
  status.Update(
      InRange("leaf_nanos", absl::GetFlag(FLAGS_leaf_nanos), 0.0, 1e6));
  if (!std::has_single_bit(static_cast<uint64_t>(cores * leaves))) {
    status.Update(absl::InvalidArgumentError(
        "--cores and --leaves must be powers of two"));
  }
  return status;
}

absl::Status Main() {
  if (absl::Status status = CheckFlags(); !status.ok()) return status;
  if (const std::string trial = absl::GetFlag(FLAGS_trial); !trial.empty()) {
    if (const Workload* const workload = FindWorkload(trial))
      RunTrial(*workload);
    return absl::InvalidArgumentError("--trial: there is no " + trial);
  }
  std::vector<Workload> workloads(Workloads().begin(), Workloads().end());
  const bool validates = absl::GetFlag(FLAGS_validate);
  std::erase_if(workloads, [=](const Workload& workload) {
    // The real machine has no core for each of 16 submitters.
    return !absl::StrContains(workload.name, absl::GetFlag(FLAGS_filter)) ||
           (validates && workload.has_submitters);
  });
  if (workloads.empty())
    return absl::InvalidArgumentError("--filter matches no workload");

  if (validates) {
    absl::PrintF(
        "Nanoseconds.      leaf cores transfer     real    model   error\n");
    std::vector<double> errors;
    for (const Workload& workload : workloads) {
      if (absl::Status status = Validate(workload, errors); !status.ok())
        return status;
    }
    absl::PrintF("The median error is %.0f%%.\n", Median(errors));
    return absl::OkStatus();
  }
  absl::PrintF(
      "A model's prediction of the speed-up over one core. Under each row are "
      "the places that\n"
      "wait longest for cache lines on the most cores, with their shares of "
      "all cores' time.\n\n"
      "%-16s",
      "cores");
  for (int cores = 1; cores <= absl::GetFlag(FLAGS_cores); cores *= 2)
    absl::PrintF(" %5d", cores);
  absl::PrintF("\n");
  std::string missed;
  for (const Workload& workload : workloads) {
    if (absl::Status status = Predict(workload, missed); !status.ok())
      return status;
  }
  if (missed.empty() || !absl::GetFlag(FLAGS_check)) return absl::OkStatus();
  return absl::FailedPreconditionError("these do not scale:" + missed);
}

}  // namespace
}  // namespace drover::bench

int main(int argc, char** argv) {
  drover::bench::RealProgram();
  return drover::bench::RunProgram(argc, argv,
                                   "predicts how Drover scales to 64 cores",
                                   drover::bench::Main);
}
