#include "drover/runtime/internal/cpu_usage.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "drover/runtime/internal/kernel_file.h"

namespace drover::internal {

std::optional<ThreadUsage> UsageOfThread(int thread_id) {
  const std::string folder = absl::StrCat("/proc/self/task/", thread_id);
  ThreadUsage usage;
  if (!(OpenKernelFile(folder + "/schedstat") >> usage.running >>
        usage.runnable)) {
    return std::nullopt;
  }
  std::ifstream status = OpenKernelFile(folder + "/status");
  for (std::string line; std::getline(status, line);) {
    absl::string_view rest = line;
    if (absl::ConsumePrefix(&rest, "State:\t"))
      usage.sleeping = !absl::StartsWith(rest, "R");
    if (absl::ConsumePrefix(&rest, "voluntary_ctxt_switches:") &&
        !absl::SimpleAtoi(rest, &usage.sleeps))
      break;
    if (absl::ConsumePrefix(&rest, "nonvoluntary_ctxt_switches:") &&
        absl::SimpleAtoi(rest, &usage.preemptions)) {
      return usage;
    }
  }
  return std::nullopt;
}

// From the lines "cpuN user nice system idle iowait ...", which are in ticks.
std::optional<IdleTime> IdleTimeOf(const std::vector<int>& cpus) {
  std::ifstream file = OpenKernelFile("/proc/stat");
  IdleTime time;
  for (std::string name, rest; file >> name && name.starts_with("cpu");
       std::getline(file, rest)) {
    int cpu = 0;
    int64_t busy = 0;
    int64_t idle = 0;
    int64_t iowait = 0;
    if (absl::SimpleAtoi(name.substr(3), &cpu) &&
        std::ranges::count(cpus, cpu) > 0 &&
        file >> busy >> busy >> busy >> idle >> iowait) {
      ++time.cpus;
      time.total += (idle + iowait) * (1'000'000'000 / sysconf(_SC_CLK_TCK));
    }
  }
  return time.cpus > 0 ? std::optional(time) : std::nullopt;
}

Nanos ProcessCpuTime() {
  timespec time = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace drover::internal
