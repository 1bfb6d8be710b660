#include "drover/scheduler/pool_options.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "drover/runtime/cpus.h"
#include "drover/scheduler/internal/config/preset.h"

namespace drover {

PoolOptions PoolOptions::CpuBound() { return IoBound(1); }

PoolOptions PoolOptions::IoBound(int threads_per_cpu) {
  // The clamp prevents overflow, but leaves an invalid count invalid, so that
  // Validate reports it.
  const int threads =
      AvailableCpus() * std::clamp(threads_per_cpu, 0, kMaxThreads + 1);
  return internal::WithThreads(threads,
                               {.queue_capacity = int64_t{256} * threads});
}

PoolOptions PoolOptions::LatencyFirst() {
  const int cpus = AvailableCpus();
  return {.core_threads = 2 * cpus,
          .max_threads = std::min(16 * cpus, kMaxThreads),
          .queue_capacity = 0};
}

PoolOptions PoolOptions::ThroughputFirst() {
  return internal::WithThreads(AvailableCpus() + 1,
                               {.queue_capacity = kDefaultCapacity});
}

absl::Status PoolOptions::Validate() const {
  return internal::Resolve(internal::Preset::kThreadPool, *this).status();
}

}  // namespace drover
