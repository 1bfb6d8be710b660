// Tries Diagnose and AutoTuner on real threads. docs/sizing.md has the results.

#include <string>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "bench/harness/program.h"
#include "bench/sizing/trials.h"

ABSL_FLAG(std::string, filter, "",
          "Run only the rows with this in their name, such as diagnose, tune "
          "or bursty");
ABSL_FLAG(bool, check, false, "Fail if a row misses its mark");
ABSL_FLAG(bool, verbose, false, "Show each change that the tuner makes");
ABSL_FLAG(bool, smoke, false,
          "Run 500 times faster, so that the figures mean nothing");

namespace drover::bench {
namespace {

absl::Status Run() {
  const TrialConfig config = {
      absl::GetFlag(FLAGS_filter),
      absl::Milliseconds(absl::GetFlag(FLAGS_smoke) ? 2 : 1'000),
      absl::GetFlag(FLAGS_verbose)};
  Score score;
  TryDiagnoses(config, score);
  TryTuner(config, score);
  if (score.rows == 0) {
    return absl::InvalidArgumentError("--filter matches no row");
  }
  if (score.misses == 0 || !absl::GetFlag(FLAGS_check)) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrCat(score.misses, " of ", score.rows, " rows missed"));
}

}  // namespace
}  // namespace drover::bench

int main(int argc, char** argv) {
  return drover::bench::RunProgram(
      argc, argv,
      "tries Diagnose and AutoTuner on real threads, for about ten minutes",
      drover::bench::Run);
}
