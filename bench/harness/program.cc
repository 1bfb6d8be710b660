#include "bench/harness/program.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace drover::bench {

int RunProgram(int argc, char** argv, const std::string& usage,
               absl::Status (*body)()) {
  absl::SetProgramUsageMessage(usage);
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  // `bazel run` starts us in another folder than the user's.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(folder);
  }
  const absl::Status status = arguments.size() > 1
                                  ? absl::InvalidArgumentError(absl::StrCat(
                                        "unexpected argument ", arguments[1]))
                                  : body();
  if (status.ok()) return EXIT_SUCCESS;
  std::fflush(stdout);
  absl::FPrintF(stderr, "%s: %s\n",
                std::filesystem::path(argv[0]).filename().string(),
                status.message());
  return EXIT_FAILURE;
}

}  // namespace drover::bench
