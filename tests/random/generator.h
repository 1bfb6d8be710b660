#ifndef DROVER_TESTS_RANDOM_GENERATOR_H_
#define DROVER_TESTS_RANDOM_GENERATOR_H_

#include <cstdint>

#include "tests/random/program.h"

namespace drover::random_test {

// Returns a legal program. A seed gives the same one in every configuration.
Program Generate(uint64_t seed);

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_GENERATOR_H_
