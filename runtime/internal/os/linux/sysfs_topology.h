#ifndef DROVER_RUNTIME_INTERNAL_OS_LINUX_SYSFS_TOPOLOGY_H_
#define DROVER_RUNTIME_INTERNAL_OS_LINUX_SYSFS_TOPOLOGY_H_

#include <string>
#include <vector>

#include "drover/runtime/internal/os/topology.h"

namespace drover::internal {

// CpuPlaces, with /sys looked for under `root`. A file that is missing or
// malformed leaves its part of a place unknown.
std::vector<CpuPlace> ReadCpuPlaces(const std::string& root);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_LINUX_SYSFS_TOPOLOGY_H_
