// Runs programs in a child process, so that a crash or a hang can be traced to
// its program and tried again.

#ifndef DROVER_TESTS_RANDOM_CHILD_H_
#define DROVER_TESTS_RANDOM_CHILD_H_

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"

namespace drover::random_test {

struct Failure {
  // Which call failed. It is the number of calls if the process failed as it
  // exited, which is when LeakSanitizer looks.
  int index = 0;
  std::string check;  // The name of the oracle's check, or else "crash".
  std::string log;    // What the call wrote to standard error.
};

// Calls `run(0)` to `run(calls - 1)` in one child process, and returns the
// failure that ended it, if any. The caller must have no other threads.
std::optional<Failure> RunInChild(int calls, absl::FunctionRef<void(int)> run);

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_CHILD_H_
