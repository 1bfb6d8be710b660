#include "drover/runtime/internal/os/windows/job_object.h"

#include <algorithm>
#include <cstdint>

#include "drover/runtime/internal/os/cpu_quota.h"
#include "drover/runtime/internal/os/windows/api.h"

namespace drover::internal {

int CapByJobRate(int cpus, JobCpuRate rate, int machine_cpus) {
  constexpr int64_t kWholeMachine = 10'000;
  int64_t cap = 0;
  if ((rate.flags & JobCpuRate::kMinAndMax) != 0) {
    cap = rate.value >> 16;
  } else if ((rate.flags & JobCpuRate::kHardCap) != 0) {
    cap = rate.value;
  }
  if ((rate.flags & JobCpuRate::kEnabled) == 0 || cap == 0) return cpus;
  return static_cast<int>(
      std::min<int64_t>(cpus, (cap * machine_cpus - 1) / kWholeMachine + 1));
}

int CapByCpuQuota(int cpus) {
  JobCpuRate rate;
  static_assert(sizeof(rate) == sizeof(JOBOBJECT_CPU_RATE_CONTROL_INFORMATION));
  // A null handle means the job that the process is in. The call fails if the
  // process is in no job.
  if (!QueryInformationJobObject(nullptr, JobObjectCpuRateControlInformation,
                                 &rate, sizeof(rate), nullptr)) {
    return cpus;
  }
  return CapByJobRate(
      cpus, rate,
      static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)));
}

}  // namespace drover::internal
