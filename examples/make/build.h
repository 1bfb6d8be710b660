#ifndef DROVER_EXAMPLES_MAKE_BUILD_H_
#define DROVER_EXAMPLES_MAKE_BUILD_H_

#include <vector>

#include "absl/status/status.h"
#include "examples/make/rules.h"

namespace mini_make {

struct BuildOptions {
  int jobs = 1;
  bool keep_going = false;
};

struct BuildResult {
  absl::Status status;  // A cycle, or the first command that failed.
  int signal = 0;       // The signal that interrupted the build, if any.
};

// Runs the rules' commands, and returns once all that started have ended. It
// prints the progress, each failure, and at the end the critical path. The
// process must have no other thread, since this takes over its signals.
BuildResult Build(const std::vector<Rule>& rules, BuildOptions options);

}  // namespace mini_make

#endif  // DROVER_EXAMPLES_MAKE_BUILD_H_
