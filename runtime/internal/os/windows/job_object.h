#ifndef DROVER_RUNTIME_INTERNAL_OS_WINDOWS_JOB_OBJECT_H_
#define DROVER_RUNTIME_INTERNAL_OS_WINDOWS_JOB_OBJECT_H_

#include <cstdint>

namespace drover::internal {

// JOBOBJECT_CPU_RATE_CONTROL_INFORMATION, of which older headers lack a part.
struct JobCpuRate {
  static constexpr uint32_t kEnabled = 0x1;
  static constexpr uint32_t kHardCap = 0x4;  // `value` is the cap.
  // The upper 16 bits of `value` are the cap.
  static constexpr uint32_t kMinAndMax = 0x10;

  uint32_t flags = 0;
  uint32_t value = 0;
};

// The lesser of `cpus` and the cap in `rate`, rounded up to whole CPUs. A cap
// is in ten-thousandths of all the machine's CPUs. A rate that is only a weight
// sets no cap.
int CapByJobRate(int cpus, JobCpuRate rate, int machine_cpus);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_WINDOWS_JOB_OBJECT_H_
