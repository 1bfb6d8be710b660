// tests/random/child.h for Windows, which has no fork(). A program that fails
// ends the whole process with the oracle's message, and is not shrunk.

#include <optional>

#include "absl/functional/function_ref.h"
#include "tests/random/child.h"

namespace drover::random_test {

std::optional<Failure> RunInChild(int calls, absl::FunctionRef<void(int)> run) {
  for (int i = 0; i < calls; ++i) run(i);
  return std::nullopt;
}

}  // namespace drover::random_test
