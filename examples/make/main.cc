// Runs a graph of shell commands.

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/cpus.h"
#include "examples/make/build.h"
#include "examples/make/rules.h"
#include "examples/make/signals.h"

ABSL_FLAG(int, jobs, drover::AvailableCpus(), "how many commands run at once");
ABSL_FLAG(bool, keep_going, false,
          "after a failure, run what does not depend on it");

namespace {

int Fail(absl::string_view problem) {
  std::cerr << "mini_make: " << problem << '\n';
  return EXIT_FAILURE;
}

}  // namespace

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "runs a file whose lines are NAME: DEPENDENCY...: COMMAND\n\n"
      "  mini_make FILE [--jobs=N] [--keep_going]");
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  if (arguments.size() != 2) return Fail("name one file; see --help");
  const int jobs = absl::GetFlag(FLAGS_jobs);
  if (jobs < 1) return Fail("--jobs must be at least 1");
  // `bazel run` starts us in another folder than the user's.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(folder);
  }
  const absl::StatusOr<std::vector<mini_make::Rule>> rules =
      mini_make::ReadRules(arguments[1]);
  if (!rules.ok()) return Fail(rules.status().message());

  const mini_make::BuildResult result = mini_make::Build(
      *rules, {.jobs = jobs, .keep_going = absl::GetFlag(FLAGS_keep_going)});
  if (result.signal != 0) mini_make::EndBy(result.signal);
  if (!result.status.ok()) return Fail(result.status.message());
  if (!std::cout) return Fail("cannot write to standard output");
  return EXIT_SUCCESS;
}
