#include "drover/runtime/internal/os/affinity.h"

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <vector>

namespace drover::internal {
namespace {

// A mask is an array, since one cpu_set_t holds only 1024 CPUs.
using Mask = cpu_set_t[kMaxCpus / CPU_SETSIZE];

}  // namespace

int AffinityCount() {
  Mask mask = {};
  sched_getaffinity(0, sizeof(mask), mask);
  return std::max(1, CPU_COUNT_S(sizeof(mask), mask));
}

std::vector<int> GetAffinity() {
  Mask mask = {};
  sched_getaffinity(0, sizeof(mask), mask);
  std::vector<int> cpus;
  const auto count = static_cast<size_t>(CPU_COUNT_S(sizeof(mask), mask));
  for (size_t cpu = 0; cpus.size() < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(mask), mask)) {
      cpus.push_back(static_cast<int>(cpu));
    }
  }
  return cpus;
}

int SetAffinity(const std::vector<int>& cpus) {
  Mask mask = {};
  for (const int cpu : cpus) {
    CPU_SET_S(static_cast<size_t>(cpu), sizeof(mask), mask);
  }
  return sched_setaffinity(0, sizeof(mask), mask) == 0 ? 0 : errno;
}

}  // namespace drover::internal
