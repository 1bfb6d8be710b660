// Polling, which unlike a lock or a condition variable orders no threads.

#ifndef DROVER_TESTS_RANDOM_SLEEP_UNTIL_H_
#define DROVER_TESTS_RANDOM_SLEEP_UNTIL_H_

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace drover::random_test {

void SleepUntil(const auto& condition) {
  while (!condition()) absl::SleepFor(absl::Microseconds(20));
}

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_SLEEP_UNTIL_H_
