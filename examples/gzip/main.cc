// Compresses a file or standard input to the gzip format, on several threads.

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/status/status.h"
#include "drover/runtime/cpus.h"
#include "drover/scheduler/fixed_pool.h"
#include "examples/gzip/compress.h"
#include "examples/gzip/new_file.h"

ABSL_FLAG(int, level, 6, "from 1, the fastest, to 9, the smallest");
ABSL_FLAG(int, threads, drover::AvailableCpus(), "how many threads to use");
ABSL_FLAG(bool, stdout, false, "write to standard output, and not to FILE.gz");

namespace parallel_gzip {
namespace {

// `path` is "-" for standard input.
absl::Status Run(const std::string& path) {
  const int level = absl::GetFlag(FLAGS_level);
  if (level < 1 || level > 9) {
    return absl::InvalidArgumentError("--level must be from 1 to 9");
  }
  const int threads = absl::GetFlag(FLAGS_threads);
  if (threads < 1 || threads > 1024) {
    return absl::InvalidArgumentError("--threads must be from 1 to 1024");
  }

  const bool from_stdin = path == "-";
  const Stream in = from_stdin ? Stream{stdin, "standard input"}
                               : Stream{std::fopen(path.c_str(), "rb"), path};
  if (in.file == nullptr)
    return absl::ErrnoToStatus(errno, "cannot read " + path);
  const absl::Cleanup close_input = [&in] { std::fclose(in.file); };

  drover::FixedPool<> pool(threads);
  if (from_stdin || absl::GetFlag(FLAGS_stdout)) {
    if (isatty(STDOUT_FILENO) != 0) {
      return absl::InvalidArgumentError(
          "standard output is a terminal; redirect it, or see --help");
    }
    return Compress(pool, level, in, {stdout, "standard output"});
  }
  const std::string target = path + ".gz";
  return WriteNewFile(target, in.file, [&](std::FILE* file) {
    return Compress(pool, level, in, {file, target});
  });
}

}  // namespace
}  // namespace parallel_gzip

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "compresses FILE to FILE.gz, or standard input to standard output\n\n"
      "  parallel_gzip [FILE] [--stdout] [--level=N] [--threads=N]");
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  // `bazel run` starts us in another folder than the user's.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(folder);
  }
  // This makes a file-size limit an error of the write, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  const absl::Status status =
      arguments.size() > 2
          ? absl::InvalidArgumentError("name at most one file; see --help")
          : parallel_gzip::Run(arguments.size() == 2 ? arguments[1] : "-");
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "parallel_gzip: " << status.message() << '\n';
  return EXIT_FAILURE;
}
