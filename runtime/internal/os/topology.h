// Which CPUs share a cache, or a NUMA node.

#ifndef DROVER_RUNTIME_INTERNAL_OS_TOPOLOGY_H_
#define DROVER_RUNTIME_INTERNAL_OS_TOPOLOGY_H_

#include <cstdint>
#include <initializer_list>
#include <vector>

namespace drover::internal {

// A cache and a node are each named by the lowest CPU that has it.
struct alignas(4) CpuPlace {
  static constexpr int16_t kUnknown = -1;

  bool operator==(const CpuPlace&) const = default;

  int16_t cache = kUnknown;  // The last level.
  int16_t node = kUnknown;
};

// The place of each CPU, by its number. It is empty if they all have the same
// one, or the system does not say.
const std::vector<CpuPlace>& CpuPlaces();

// The CPU that the calling thread is on, or -1.
int CurrentCpu();

// Searches outwards from `here`: its cache, its node, and then everywhere.
// `search(is_in_range)` looks at the places for which that predicate is true,
// and returns whether it has found what it wants.
template <class Search>
bool SearchNearestFirst(CpuPlace here, Search search) {
  for (const auto level : {&CpuPlace::cache, &CpuPlace::node}) {
    const auto is_in_range = [=](CpuPlace there) {
      return there.*level == here.*level;
    };
    if (here.*level != CpuPlace::kUnknown && search(is_in_range)) return true;
  }
  return search([](CpuPlace /*there*/) { return true; });
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_TOPOLOGY_H_
