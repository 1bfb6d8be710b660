// What the kernel has counted of the use of the CPUs.

#ifndef DROVER_RUNTIME_INTERNAL_OS_CPU_USAGE_H_
#define DROVER_RUNTIME_INTERNAL_OS_CPU_USAGE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "drover/runtime/internal/os/clock.h"

namespace drover::internal {

// Lets other threads ask about a thread, for as long as it lives.
struct ThreadProbe {
  int id = 0;  // The thread's ThisThreadId().
  // The system's id for the thread's CPU clock, where that is not `id`.
  int64_t clock = 0;
};

ThreadProbe ProbeThisThread();

// What a scheduler that keeps statistics, as Linux's does, says of a thread.
struct SchedulerCounts {
  // The time spent ready to run, but without a CPU. A wait counts only once it
  // has ended.
  Nanos runnable = 0;
  int64_t preemptions = 0;
  int64_t sleeps = 0;  // Voluntary context switches.
  bool sleeping = false;
};

struct ThreadUsage {
  Nanos running = 0;
  std::optional<SchedulerCounts> scheduler = {};
};

struct IdleTime {
  int cpus = 0;  // How many of the CPUs asked about exist.
  Nanos total = 0;
};

// These two give nothing if the system does not say.
std::optional<ThreadUsage> UsageOfThread(ThreadProbe thread);
std::optional<IdleTime> IdleTimeOf(const std::vector<int>& cpus);

Nanos ProcessCpuTime();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_CPU_USAGE_H_
