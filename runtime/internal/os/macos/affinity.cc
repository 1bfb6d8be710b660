// On macOS every thread may run on every CPU, and there are no quotas.

#include "drover/runtime/internal/os/affinity.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <numeric>
#include <vector>

#include "drover/runtime/internal/os/cpu_quota.h"

namespace drover::internal {

int AffinityCount() {
  return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)));
}

std::vector<int> GetAffinity() {
  std::vector<int> cpus(static_cast<size_t>(AffinityCount()));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

int SetAffinity(const std::vector<int>& cpus) {
  return cpus == GetAffinity() ? 0 : ENOTSUP;
}

int CapByCpuQuota(int cpus) { return cpus; }

}  // namespace drover::internal
