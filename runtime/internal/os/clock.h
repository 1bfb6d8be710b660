// Time on the monotonic clock, in saturating nanoseconds.

#ifndef DROVER_RUNTIME_INTERNAL_OS_CLOCK_H_
#define DROVER_RUNTIME_INTERNAL_OS_CLOCK_H_

#include "drover/runtime/internal/base/standard.h"

#include <cstdint>
#include <limits>

namespace drover::internal {

using Nanos = int64_t;

inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

Nanos Now();

// A clock that is several times quicker to read, and may be a scheduler tick
// behind. Compare its readings only with each other.
Nanos CoarseNow();

// `delay` after `start`, which is not negative. A negative delay is no delay
// and one that overflows is kNever.
constexpr Nanos After(Nanos start, Nanos delay) {
  if (delay <= 0) return start;
  return delay >= kNever - start ? kNever : start + delay;
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_CLOCK_H_
