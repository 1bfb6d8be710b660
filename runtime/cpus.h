#ifndef DROVER_RUNTIME_CPUS_H_
#define DROVER_RUNTIME_CPUS_H_

#include "drover/runtime/internal/base/standard.h"

namespace drover {

// How many threads the process can keep running: the CPUs that the calling
// thread may use, or the CPU quota, rounded up, if that is less. At least 1.
// The quota is the control group's (v1 or v2) on Linux, and the job object's on
// Windows.
//
// Asks the system on every call, since both can change.
int AvailableCpus();

}  // namespace drover

#endif  // DROVER_RUNTIME_CPUS_H_
