#include <ctime>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/posix/read_clock.h"

namespace drover::internal {

Nanos CoarseNow() { return ReadClock(CLOCK_MONOTONIC_COARSE).value_or(0); }

}  // namespace drover::internal
