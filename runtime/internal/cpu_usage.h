// What the kernel has counted of the use of the CPUs.

#ifndef DROVER_RUNTIME_INTERNAL_CPU_USAGE_H_
#define DROVER_RUNTIME_INTERNAL_CPU_USAGE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "drover/runtime/internal/clock.h"

namespace drover::internal {

struct ThreadUsage {
  Nanos running = 0;
  // Ready to run, but without a CPU. A wait counts only once it has ended.
  Nanos runnable = 0;
  int64_t preemptions = 0;
  int64_t sleeps = 0;  // Voluntary context switches.
  bool sleeping = false;
};

struct IdleTime {
  int cpus = 0;  // Of those asked about, the ones that exist.
  Nanos total = 0;
};

// These two give nothing if /proc does not say.
std::optional<ThreadUsage> UsageOfThread(int thread_id);
std::optional<IdleTime> IdleTimeOf(const std::vector<int>& cpus);

Nanos ProcessCpuTime();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_CPU_USAGE_H_
