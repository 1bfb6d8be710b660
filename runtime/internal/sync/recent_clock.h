#ifndef DROVER_RUNTIME_INTERNAL_SYNC_RECENT_CLOCK_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_RECENT_CLOCK_H_

#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// The monotonic clock, for a thread that needs the time for each of many tiny
// tasks. Reading the real clock waits for all the thread's cache misses, which
// would otherwise overlap. So this reuses a reading until the processor's cycle
// counter says that it is a microsecond or two old. Not thread-safe.
class RecentClock {
 public:
  Nanos Read() {
    const uint64_t cycles = CycleCount();
    // If the counter has gone back, the difference wraps and is large.
    if (cycles == 0 || cycles - read_at_ >= kMaxAgeInCycles) {
      read_at_ = cycles;
      reading_ = Now();
    }
    return reading_;
  }

 private:
  static constexpr uint64_t kMaxAgeInCycles = 4'096;

  uint64_t read_at_ = 0;
  Nanos reading_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_RECENT_CLOCK_H_
