#include "drover/runtime/cpus.h"

#include "drover/runtime/internal/affinity.h"
#include "drover/runtime/internal/cgroup.h"

namespace drover {

int AvailableCpus() {
  return internal::CapByCpuQuota(internal::AffinityCount(), "");
}

}  // namespace drover
