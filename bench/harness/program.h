// What the main functions of the benchmarks share.

#ifndef DROVER_BENCH_HARNESS_PROGRAM_H_
#define DROVER_BENCH_HARNESS_PROGRAM_H_

#include <string>

#include "absl/flags/marshalling.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace drover::bench {

// Parses the flags, calls `body`, prints its error, and returns the exit code.
int RunProgram(int argc, char** argv, const std::string& usage,
               absl::Status (*body)());

template <class T>
absl::Status InRange(absl::string_view flag, T value, T least, T most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("--", flag, " must be from ", absl::UnparseFlag<T>(least),
                   " to ", absl::UnparseFlag<T>(most)));
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_HARNESS_PROGRAM_H_
