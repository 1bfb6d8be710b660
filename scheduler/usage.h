#ifndef DROVER_SCHEDULER_USAGE_H_
#define DROVER_SCHEDULER_USAGE_H_

#include <cstdint>

#include "absl/time/time.h"
#include "drover/runtime/histogram.h"

namespace drover {

// A reading of something that limits how many tasks run at once, such as a pool
// or a semaphore. SizeSearch compares successive readings.
struct Usage {
  // --- Totals from some fixed moment ---

  absl::Duration time = {};       // On a monotonic clock.
  absl::Duration busy_time = {};  // Summed over the tasks, ended or not.
  int64_t ended = 0;
  int64_t failed = 0;  // Of `ended`.
  // Tasks that found no room to wait, or were dropped for having waited.
  int64_t turned_away = 0;
  // How long tasks waited, and ran. These may be estimates from samples.
  Histogram wait = {};
  Histogram run = {};

  // --- Now ---

  int running = 0;
  int64_t waiting = 0;
  int peak = 0;  // The most that ran at once since the previous reading.

  // The size that the CPUs could keep busy, or zero if that is unknown.
  int cpu_limit = 0;

  // Whether running tasks may be waiting for queued ones, so that only a
  // greater size can end a standstill.
  bool tasks_may_need_queue = true;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_USAGE_H_
