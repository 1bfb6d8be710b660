#ifndef DROVER_RUNTIME_INTERNAL_OS_LINUX_CGROUP_H_
#define DROVER_RUNTIME_INTERNAL_OS_LINUX_CGROUP_H_

#include <string>

namespace drover::internal {

// The least of `cpus` and the CPU quotas, rounded up, of this process's control
// groups and their ancestors. A file that is missing or malformed sets no
// quota. /proc and /sys are looked for under `root`.
int CapByControlGroups(int cpus, const std::string& root);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_LINUX_CGROUP_H_
