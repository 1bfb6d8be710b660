// "Am I a worker of this pool?" has one answer in a process.

#include "tests/process/libraries.h"

#include <cstdio>

int main() {
  const char* const problem =
      drover::testing::UsePoolInAnother(drover::testing::NewPoolInOneLibrary());
  if (problem != nullptr) std::puts(problem);
  return problem != nullptr ? 1 : 0;
}
