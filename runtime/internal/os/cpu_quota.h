#ifndef DROVER_RUNTIME_INTERNAL_OS_CPU_QUOTA_H_
#define DROVER_RUNTIME_INTERNAL_OS_CPU_QUOTA_H_

namespace drover::internal {

// The lesser of `cpus` and the process's quota of CPU time, rounded up to whole
// CPUs. A control group sets that on Linux, and a job object on Windows.
int CapByCpuQuota(int cpus);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_CPU_QUOTA_H_
