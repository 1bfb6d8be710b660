#ifndef DROVER_RUNTIME_INTERNAL_BASE_DEADLINE_H_
#define DROVER_RUNTIME_INTERNAL_BASE_DEADLINE_H_

#include "absl/time/time.h"
#include "drover/runtime/internal/os/clock.h"

namespace drover::internal {

// Converts `duration` to nanoseconds. The result saturates, and is rounded up
// so that no timer or time-out fires early.
inline Nanos ToNanos(absl::Duration duration) {
  const Nanos nanos = absl::ToInt64Nanoseconds(duration);
  return nanos != kNever && absl::Nanoseconds(nanos) < duration ? nanos + 1
                                                                : nanos;
}

inline Nanos DeadlineIn(absl::Duration timeout) {
  return After(Now(), ToNanos(timeout));
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BASE_DEADLINE_H_
