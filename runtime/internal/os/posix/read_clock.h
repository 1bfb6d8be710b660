#ifndef DROVER_RUNTIME_INTERNAL_OS_POSIX_READ_CLOCK_H_
#define DROVER_RUNTIME_INTERNAL_OS_POSIX_READ_CLOCK_H_

#include <ctime>
#include <optional>

#include "drover/runtime/internal/os/clock.h"

namespace drover::internal {

inline std::optional<Nanos> ReadClock(clockid_t clock) {
  timespec time = {};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return Nanos{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_POSIX_READ_CLOCK_H_
