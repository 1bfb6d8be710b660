// The set of CPUs that the calling thread may run on.

#ifndef DROVER_RUNTIME_INTERNAL_OS_AFFINITY_H_
#define DROVER_RUNTIME_INTERNAL_OS_AFFINITY_H_

#include <vector>

namespace drover::internal {

// CPUs are numbered below this, the most that Linux can be built for.
inline constexpr int kMaxCpus = 8192;

// These return the number and the list of the calling thread's CPUs. Where
// threads have no affinity, they cover all the CPUs.
int AffinityCount();
std::vector<int> GetAffinity();

// Returns 0 or an errno value.
int SetAffinity(const std::vector<int>& cpus);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_AFFINITY_H_
