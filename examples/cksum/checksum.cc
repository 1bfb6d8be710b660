// Checksums a directory tree on the executor of your choice.

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "drover/drover.h"
#include "examples/cksum/tree.h"

ABSL_FLAG(std::string, executor, "stealing",
          "fixed, cached, single or stealing");

namespace {

std::unique_ptr<drover::Pool> MakePool(const std::string& kind) {
  if (kind == "fixed") return std::make_unique<drover::FixedPool<>>();
  if (kind == "cached") {
    return std::make_unique<drover::CachedPool<>>(
        drover::PoolOptions{.max_threads = 2 * drover::AvailableCpus()});
  }
  if (kind == "single") {
    return std::make_unique<drover::SingleThreadExecutor<>>();
  }
  if (kind == "stealing") return std::make_unique<drover::WorkStealingPool<>>();
  return nullptr;
}

int Fail(const std::string& problem) {
  std::cerr << "checksum: " << problem << '\n';
  return EXIT_FAILURE;
}

}  // namespace

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "prints what cksum prints for each file below a folder\n\n"
      "  checksum DIR [--executor=fixed|cached|single|stealing]");
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  if (arguments.size() != 2) return Fail("name one folder; see --help");
  const std::string kind = absl::GetFlag(FLAGS_executor);
  const std::unique_ptr<drover::Pool> pool = MakePool(kind);
  if (pool == nullptr) {
    return Fail("--executor must be fixed, cached, single or stealing, not \"" +
                kind + "\"");
  }
  // `bazel run` starts us in another folder than the user's.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(folder);
  }
  const bool read_all = checksum::PrintChecksums(*pool, arguments[1]);
  if (!std::cout.flush()) return Fail("cannot write to standard output");
  return read_all ? EXIT_SUCCESS : EXIT_FAILURE;
}
