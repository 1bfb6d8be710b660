#include "drover/runtime/internal/os/linux/sysfs_topology.h"

#include <sched.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/linux/kernel_file.h"
#include "drover/runtime/internal/os/topology.h"

namespace drover::internal {
namespace {

// Reads a file such as "0-3,8-11". Gives nothing if it is malformed.
std::vector<int> ReadNumberList(const std::string& path) {
  std::string text;
  OpenKernelFile(path) >> text;
  std::vector<int> numbers;
  for (const absl::string_view range : absl::StrSplit(text, ',')) {
    const std::pair<absl::string_view, absl::string_view> ends =
        absl::StrSplit(range, '-');
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(ends.first, &first) ||
        !absl::SimpleAtoi(ends.second.empty() ? ends.first : ends.second,
                          &last) ||
        last >= kMaxCpus) {
      return {};
    }
    for (; first <= last; ++first) numbers.push_back(first);
  }
  return numbers;
}

}  // namespace

std::vector<CpuPlace> ReadCpuPlaces(const std::string& root) {
  const std::string system = root + "/sys/devices/system/";
  const std::vector<int> online = ReadNumberList(system + "cpu/online");
  if (online.empty()) return {};
  std::vector<CpuPlace> places(
      static_cast<size_t>(*std::ranges::max_element(online)) + 1);
  const auto place_of = [&](int cpu) -> CpuPlace& {
    return places[static_cast<size_t>(cpu)];
  };
  const auto share = [&](int16_t CpuPlace::* level,
                         const std::vector<int>& cpus) {
    for (const int cpu : cpus) {
      if (cpu < std::ssize(places))
        place_of(cpu).*level = static_cast<int16_t>(cpus.front());
    }
  };

  for (const int node : ReadNumberList(system + "node/online")) {
    share(&CpuPlace::node,
          ReadNumberList(absl::StrCat(system, "node/node", node, "/cpulist")));
  }
  // Indices 0 and 1 are a core's first level. Some processors have no third.
  for (const int cpu : online) {
    for (int index = 3; index >= 2 && place_of(cpu).cache == CpuPlace::kUnknown;
         --index) {
      share(&CpuPlace::cache,
            ReadNumberList(absl::StrCat(system, "cpu/cpu", cpu, "/cache/index",
                                        index, "/shared_cpu_list")));
    }
  }
  const bool is_flat = std::ranges::adjacent_find(online, std::not_equal_to(),
                                                  place_of) == online.end();
  return is_flat ? std::vector<CpuPlace>() : places;
}

const std::vector<CpuPlace>& CpuPlaces() {
  static const auto* const places =
      new std::vector<CpuPlace>(ReadCpuPlaces(""));
  return *places;
}

int CurrentCpu() { return sched_getcpu(); }

}  // namespace drover::internal
