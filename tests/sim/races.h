// Small programs for races that the random ones do not have. Each passes if it
// ends, fails no check of its own, and uses no memory that has been freed.

#ifndef DROVER_TESTS_SIM_RACES_H_
#define DROVER_TESTS_SIM_RACES_H_

#include <span>

namespace drover::sim {

struct Race {
  const char* name;
  void (*run)();
};

std::span<const Race> Races();

}  // namespace drover::sim

#endif  // DROVER_TESTS_SIM_RACES_H_
