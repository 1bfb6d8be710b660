#include "drover/runtime/internal/os/linux/cgroup.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "drover/runtime/internal/os/cpu_quota.h"
#include "drover/runtime/internal/os/linux/kernel_file.h"

namespace drover::internal {
namespace {

constexpr int64_t kNoQuota = std::numeric_limits<int64_t>::max();

enum class Version : uint8_t { kV1, kV2 };

// A mounted hierarchy that may have the CPU controller.
struct Mount {
  Version version;
  std::string group;  // The group that appears at `folder`.
  std::string folder;
};

bool ListsCpu(absl::string_view commas) {
  return absl::StrContains(absl::StrCat(",", commas, ","), ",cpu,");
}

// Parses a line of /proc/self/mountinfo, which has the form "30 24 0:26 GROUP
// FOLDER options [tags] - TYPE source OPTIONS".
std::optional<Mount> ParseMount(absl::string_view line) {
  const std::vector<absl::string_view> halves = absl::StrSplit(line, " - ");
  if (halves.size() != 2) return std::nullopt;
  const std::vector<absl::string_view> place = absl::StrSplit(halves[0], ' ');
  const std::vector<absl::string_view> kind = absl::StrSplit(halves[1], ' ');
  if (place.size() < 5 || kind.size() < 3) return std::nullopt;
  const bool v2 = kind[0] == "cgroup2";
  if (!v2 && (kind[0] != "cgroup" || !ListsCpu(kind[2]))) return std::nullopt;
  Mount mount = {v2 ? Version::kV2 : Version::kV1, "", ""};
  if (!absl::CUnescape(absl::StripSuffix(place[3], "/"), &mount.group) ||
      !absl::CUnescape(place[4], &mount.folder)) {
    return std::nullopt;
  }
  return mount;
}

// The process's group, from "ID:CONTROLLERS:GROUP" lines.
std::optional<std::string> OwnGroup(const std::string& root, Version version) {
  std::ifstream file = OpenKernelFile(root + "/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<absl::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 &&
        (version == Version::kV2 ? fields[1].empty() : ListsCpu(fields[1]))) {
      return std::string(absl::StripSuffix(fields[2], "/"));
    }
  }
  return std::nullopt;
}

int64_t QuotaOf(const std::string& folder, Version version) {
  // A failed read leaves zero, so "max" and "-1" both mean no quota.
  int64_t quota = 0;
  int64_t period = 0;
  if (version == Version::kV2) {
    OpenKernelFile(folder + "/cpu.max") >> quota >> period;
  } else {
    OpenKernelFile(folder + "/cpu.cfs_quota_us") >> quota;
    OpenKernelFile(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : kNoQuota;
}

int64_t LeastQuota(const std::string& root, const Mount& mount) {
  const std::optional<std::string> own = OwnGroup(root, mount.version);
  if (!own || !absl::StartsWith(*own + "/", mount.group + "/")) return kNoQuota;
  std::string below = own->substr(mount.group.size());
  for (int64_t least = kNoQuota;;) {
    least = std::min(
        least, QuotaOf(absl::StrCat(root, mount.folder, below), mount.version));
    const size_t slash = below.rfind('/');
    if (slash == std::string::npos) return least;
    below.resize(slash);
  }
}

}  // namespace

int CapByCpuQuota(int cpus) { return CapByControlGroups(cpus, ""); }

int CapByControlGroups(int cpus, const std::string& root) {
  int64_t least = cpus;
  std::ifstream mounts = OpenKernelFile(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    if (const std::optional<Mount> mount = ParseMount(line)) {
      least = std::min(least, LeastQuota(root, *mount));
    }
  }
  return static_cast<int>(least);
}

}  // namespace drover::internal
