#ifndef DROVER_TESTS_RANDOM_INTERPRETER_H_
#define DROVER_TESTS_RANDOM_INTERPRETER_H_

#include "absl/time/time.h"
#include "tests/random/program.h"

namespace drover::random_test {

// Runs a legal program once. Ends the process if Drover breaks a promise, or if
// the program takes no step for `hang_limit`.
void Run(const Program& program, absl::Duration hang_limit);

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_INTERPRETER_H_
