#include "drover/runtime/cpus.h"

#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/cpu_quota.h"

namespace drover {

int AvailableCpus() {
  return internal::CapByCpuQuota(internal::AffinityCount());
}

}  // namespace drover
