#ifndef DROVER_TESTS_RANDOM_SHRINKER_H_
#define DROVER_TESTS_RANDOM_SHRINKER_H_

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "tests/random/program.h"

namespace drover::random_test {

// Simplifies `program` one edit at a time, and keeps each edit after which it
// `still_fails`. Stops when no edit is kept, or after `limit`. Every candidate
// is a legal program.
Program Shrink(Program program,
               absl::FunctionRef<bool(const Program&)> still_fails,
               absl::Duration limit);

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_SHRINKER_H_
