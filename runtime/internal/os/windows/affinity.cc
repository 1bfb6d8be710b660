// Windows divides CPUs into groups of up to 64, and a thread's affinity lies
// within one. CPU `bit` of group `group` has the number 64 * group + bit.

#include "drover/runtime/internal/os/affinity.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <span>
#include <vector>

#include "drover/runtime/internal/os/platform.h"
#include "drover/runtime/internal/os/windows/api.h"

namespace drover::internal {
namespace {

constexpr int kGroupSize = kPlatform.cpu_group_size;
// A mask has 64 bits, or in 32-bit code only half a group's worth.
constexpr int kMaskBits = 8 * sizeof(KAFFINITY);

int CpusIn(WORD group) {
  return static_cast<int>(GetActiveProcessorCount(group));
}

// Calls `visit` with each CPU of the calling thread, and allocates nothing. A
// job object's affinity limit is already part of the thread's own.
template <class Visitor>
void ForEachCpu(Visitor visit) {
  GROUP_AFFINITY own = {};
  GetThreadGroupAffinity(GetCurrentThread(), &own);
  // From Windows 11 on a process spans every group, and so does a thread that
  // has not been given an affinity, although it reports only one.
  alignas(DWORD) std::array<USHORT, kMaxCpus / kGroupSize> groups = {};
  auto count = static_cast<USHORT>(groups.size());
  if (GetActiveProcessorGroupCount() > 1 &&
      std::popcount(own.Mask) == CpusIn(own.Group) &&
      GetProcessGroupAffinity(GetCurrentProcess(), &count, groups.data())) {
    for (const USHORT group : std::span(groups).first(count)) {
      for (int bit = 0; bit < CpusIn(group); ++bit) {
        visit(kGroupSize * group + bit);
      }
    }
    return;
  }
  for (int bit = 0; bit < kMaskBits; ++bit) {
    if ((own.Mask >> bit & 1) != 0) visit(kGroupSize * own.Group + bit);
  }
}

}  // namespace

int AffinityCount() {
  int count = 0;
  ForEachCpu([&count](int /*cpu*/) { ++count; });
  return std::max(count, 1);
}

std::vector<int> GetAffinity() {
  std::vector<int> cpus;
  ForEachCpu([&cpus](int cpu) { cpus.push_back(cpu); });
  return cpus;
}

int SetAffinity(const std::vector<int>& cpus) {
  if (cpus.empty()) return EINVAL;
  GROUP_AFFINITY affinity = {};
  affinity.Group = static_cast<WORD>(cpus.front() / kGroupSize);
  for (const int cpu : cpus) {
    const int bit = cpu % kGroupSize;
    if (cpu < 0 || bit >= kMaskBits) return EINVAL;
    if (cpu / kGroupSize != affinity.Group) return ENOTSUP;
    affinity.Mask |= KAFFINITY{1} << bit;
  }
  return SetThreadGroupAffinity(GetCurrentThread(), &affinity, nullptr)
             ? 0
             : EINVAL;
}

}  // namespace drover::internal
