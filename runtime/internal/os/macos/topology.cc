// On macOS, all CPUs are taken to be equally near each other.

#include "drover/runtime/internal/os/topology.h"

#include <vector>

namespace drover::internal {

const std::vector<CpuPlace>& CpuPlaces() {
  static const auto* const none = new std::vector<CpuPlace>;
  return *none;
}

int CurrentCpu() { return -1; }

}  // namespace drover::internal
