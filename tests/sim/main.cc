// Runs the random programs of tests/random in a simulation: see simulator.h. A
// seed gives both the program and its schedule, and so repeats a run exactly.
//
//   ./bazelw run //tests/sim -- --seed=1000000 --programs=100000
//   ./bazelw run //tests/sim -- --seed=1234 --programs=1
//   ./bazelw run //tests/sim -- --check_faults

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "tests/random/child.h"
#include "tests/random/generator.h"
#include "tests/random/interpreter.h"
#include "tests/random/program.h"
#include "tests/random/shrinker.h"
#include "tests/sim/engine_faults.h"
#include "tests/sim/fault.h"
#include "tests/sim/races.h"
#include "tests/sim/seeded_schedule.h"
#include "tests/sim/simulator.h"

ABSL_FLAG(uint64_t, seed, 1,
          "That of the first program; each further one adds 1");
ABSL_FLAG(uint64_t, programs, 3'000, "How many programs to run");
ABSL_FLAG(absl::Duration, shrink_limit, absl::Minutes(1),
          "How long to spend on shrinking a failure");
ABSL_FLAG(
    bool, check_faults, false,
    "Check the simulation instead: that it catches each fault that is put "
    "into the engine within that many programs, and that seeds repeat");

namespace drover::sim {
namespace {

using random_test::Failure;
using random_test::Generate;
using random_test::Program;

// Each run has a process of its own, so that no run depends on an earlier one.
// With `prints_hash`, a run that passes gives its hash as the log of a failure.
std::optional<Failure> Simulate(absl::FunctionRef<void()> run, uint64_t seed,
                                bool prints_hash = false) {
  return random_test::RunInChild(1, [&](int /*index*/) {
    SeededSchedule schedule(seed);
    const uint64_t hash = Simulator::Run(schedule, run);
    if (prints_hash) absl::FPrintF(stderr, "%x", hash);
    std::_Exit(prints_hash ? EXIT_FAILURE : EXIT_SUCCESS);
  });
}

std::optional<Failure> SimulateProgram(const Program& program, uint64_t seed,
                                       bool prints_hash = false) {
  const auto run = [&] {
    // The copy is on the repeatable heap. The simulator finds a hang long
    // before the oracle's watchdog would.
    random_test::Run(Program(program), /*hang_limit=*/absl::Hours(1));
  };
  return Simulate(run, seed, prints_hash);
}

void Report(uint64_t seed, Failure failure) {
  absl::PrintF("=== Seed %d fails the check \"%s\".\n%s\n", seed, failure.check,
               failure.log);
  if (!SimulateProgram(Generate(seed), seed)) return;  // It was the race.
  // A smaller program takes other steps, so it needs a schedule of its own.
  constexpr uint64_t kSchedules = 300;
  const auto still_fails = [&](const Program& candidate) {
    for (uint64_t i = 0; i < kSchedules; ++i) {
      const std::optional<Failure> again = SimulateProgram(candidate, seed + i);
      if (!again || again->check != failure.check) continue;
      failure = *again;
      return true;
    }
    return false;
  };
  const Program smallest = random_test::Shrink(
      Generate(seed), still_fails, absl::GetFlag(FLAGS_shrink_limit));
  absl::PrintF("=== So does this program.\n%s\n%s\n", ToString(smallest),
               failure.log);
}

// Runs the seed's random program, and then one of the races.
std::optional<Failure> SimulateSeed(uint64_t seed) {
  std::optional<Failure> failure = SimulateProgram(Generate(seed), seed);
  if (failure) return failure;
  const Race& race = Races()[seed % Races().size()];
  failure = Simulate(race.run, seed);
  if (failure)
    failure->log = absl::StrCat("As ", race.name, ":\n", failure->log);
  return failure;
}

struct Finding {
  uint64_t seed;
  Failure failure;
};

std::optional<Finding> FindFailure() {
  for (uint64_t i = 0; i < absl::GetFlag(FLAGS_programs); ++i) {
    const uint64_t seed = absl::GetFlag(FLAGS_seed) + i;
    if (std::optional<Failure> failure = SimulateSeed(seed)) {
      return Finding{seed, *failure};
    }
  }
  return std::nullopt;
}

bool CheckPrograms() {
  if (const std::optional<Finding> found = FindFailure()) {
    Report(found->seed, found->failure);
    return false;
  }
  absl::PrintF("%d programs from seed %d passed\n",
               absl::GetFlag(FLAGS_programs), absl::GetFlag(FLAGS_seed));
  return true;
}

bool CheckThatSeedsRepeat() {
  constexpr uint64_t kSeeds = 200;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    const auto hash = [&] {
      return SimulateProgram(Generate(seed), seed, /*prints_hash=*/true)
          .value()
          .log;
    };
    if (const std::string first = hash(); first.empty() || hash() != first) {
      absl::PrintF("Seed %d does NOT repeat\n", seed);
      return false;
    }
  }
  absl::PrintF("%d seeds repeat step for step\n", kSeeds);
  return true;
}

bool CheckFaults() {
  bool passed = CheckThatSeedsRepeat();
  for (const Fault& fault : kEngineFaults) {
    current_fault = fault;
    const std::optional<Finding> found = FindFailure();
    current_fault = {};
    if (found && !SimulateSeed(found->seed)) {
      absl::PrintF("Caught by seed %d, as \"%s\": %s\n", found->seed,
                   found->failure.check, fault.name);
    } else {
      absl::PrintF("NOT caught: %s\n", fault.name);
      passed = false;
    }
  }
  return passed;
}

}  // namespace
}  // namespace drover::sim

int main(int argc, char** argv) {
  drover::internal::low_thresholds = true;
  absl::SetProgramUsageMessage("runs random programs under seeded schedules");
  absl::ParseCommandLine(argc, argv);
  const bool passed = absl::GetFlag(FLAGS_check_faults)
                          ? drover::sim::CheckFaults()
                          : drover::sim::CheckPrograms();
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
