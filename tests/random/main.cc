// Runs seeded random programs that use the whole public interface, and checks
// each against the documented promises. A failure prints its seed and the
// smallest program that was found to fail in the same way.
//
//   ./bazelw run //tests/random -- --seed=1000000 --duration=30m
//   ./bazelw run //tests/random -- --seed=1234 --programs=1 --runs=1000
//
// A seed repeats a program, but not how its threads interleave.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tests/random/child.h"
#include "tests/random/generator.h"
#include "tests/random/interpreter.h"
#include "tests/random/program.h"
#include "tests/random/shrinker.h"

ABSL_FLAG(uint64_t, seed, 1,
          "That of the first program; each further one adds 1");
ABSL_FLAG(absl::Duration, duration, absl::Seconds(4), "Stop after this long");
ABSL_FLAG(int64_t, programs, std::numeric_limits<int64_t>::max(),
          "Stop after this many programs");
ABSL_FLAG(int, runs, 1, "How many times to run each program");
ABSL_FLAG(int, failures, 1, "Stop after this many programs have failed");
ABSL_FLAG(absl::Duration, hang_limit, absl::Seconds(30),
          "A program hangs if it takes no step for this long");
ABSL_FLAG(absl::Duration, shrink_limit, absl::Minutes(1),
          "How long to spend on shrinking a failure");
ABSL_FLAG(int, shrink_runs, 30,
          "How many times a smaller program is run to see it fail");

namespace drover::random_test {
namespace {

std::optional<Failure> RunRepeatedly(const Program& program, int runs,
                                     absl::Duration hang_limit) {
  return RunInChild(runs, [&](int /*index*/) { Run(program, hang_limit); });
}

void Report(uint64_t seed, Failure failure) {
  absl::PrintF("=== Seed %d fails the check \"%s\".\n", seed, failure.check);
  // Many candidates may hang, so each gets little time. The cost of a mistake
  // is only a misleading example, since the failure itself is already certain.
  const absl::Duration hang_limit =
      std::min(absl::GetFlag(FLAGS_hang_limit), absl::Milliseconds(400));
  const auto still_fails = [&](const Program& candidate) {
    const std::optional<Failure> again =
        RunRepeatedly(candidate, absl::GetFlag(FLAGS_shrink_runs), hang_limit);
    if (!again || again->check != failure.check) return false;
    failure = *again;
    return true;
  };
  const Program smallest =
      Shrink(Generate(seed), still_fails, absl::GetFlag(FLAGS_shrink_limit));
  absl::PrintF("%s\n%s\n", ToString(smallest), failure.log);
}

int Main() {
  // A child process runs a batch, because forking costs more than a program.
  constexpr int kBatch = 50;
  const uint64_t first_seed = absl::GetFlag(FLAGS_seed);
  const int runs = std::max(absl::GetFlag(FLAGS_runs), 1);
  const absl::Time deadline = absl::Now() + absl::GetFlag(FLAGS_duration);
  int64_t done = 0;
  int64_t unbatched_until = 0;
  int failures = 0;
  while (absl::Now() < deadline && done < absl::GetFlag(FLAGS_programs) &&
         failures < absl::GetFlag(FLAGS_failures)) {
    const uint64_t seed = first_seed + static_cast<uint64_t>(done);
    const int batch = static_cast<int>(
        std::min<int64_t>(done < unbatched_until || runs > 1 ? 1 : kBatch,
                          absl::GetFlag(FLAGS_programs) - done));
    const std::optional<Failure> failure = RunInChild(batch, [&](int index) {
      const Program program = Generate(seed + static_cast<uint64_t>(index));
      for (int i = 0; i < runs; ++i)
        Run(program, absl::GetFlag(FLAGS_hang_limit));
    });
    if (!failure) {
      done += batch;
    } else if (failure->index == batch && batch > 1) {
      absl::PrintF("=== One of the %d seeds from %d fails at exit.\n%s\n",
                   batch, seed, failure->log);
      unbatched_until = done + batch;
    } else {
      const int index = std::min(failure->index, batch - 1);
      Report(seed + static_cast<uint64_t>(index), *failure);
      done += index + 1;
      ++failures;
    }
  }
  absl::PrintF("%d programs from seed %d, of which %d failed\n", done,
               first_seed, failures);
  return failures == 0 && unbatched_until == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace drover::random_test

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("runs random programs, and checks each promise");
  absl::ParseCommandLine(argc, argv);
  return drover::random_test::Main();
}
