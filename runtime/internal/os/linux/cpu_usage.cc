#include "drover/runtime/internal/os/cpu_usage.h"

#include <pthread.h>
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
#include "drover/runtime/internal/os/linux/kernel_file.h"
#include "drover/runtime/internal/os/posix/read_clock.h"
#include "drover/runtime/internal/os/process.h"

namespace drover::internal {
namespace {

std::optional<ThreadUsage> ReadSchedulerStatistics(int thread_id) {
  const std::string folder = absl::StrCat("/proc/self/task/", thread_id);
  Nanos running = 0;
  SchedulerCounts counts;
  if (!(OpenKernelFile(folder + "/schedstat") >> running >> counts.runnable)) {
    return std::nullopt;
  }
  std::ifstream status = OpenKernelFile(folder + "/status");
  for (std::string line; std::getline(status, line);) {
    absl::string_view rest = line;
    if (absl::ConsumePrefix(&rest, "State:\t")) {
      counts.sleeping = !absl::StartsWith(rest, "R");
    }
    if (absl::ConsumePrefix(&rest, "voluntary_ctxt_switches:") &&
        !absl::SimpleAtoi(rest, &counts.sleeps)) {
      break;
    }
    if (absl::ConsumePrefix(&rest, "nonvoluntary_ctxt_switches:") &&
        absl::SimpleAtoi(rest, &counts.preemptions)) {
      return ThreadUsage{running, counts};
    }
  }
  return std::nullopt;
}

}  // namespace

ThreadProbe ProbeThisThread() {
  clockid_t clock = {};
  pthread_getcpuclockid(pthread_self(), &clock);
  return {ThisThreadId(), clock};
}

// gVisor has no schedstat, and a container may have no /proc at all.
std::optional<ThreadUsage> UsageOfThread(ThreadProbe thread) {
  if (auto usage = ReadSchedulerStatistics(thread.id)) return usage;
  const auto running = ReadClock(static_cast<clockid_t>(thread.clock));
  if (!running) return std::nullopt;
  return ThreadUsage{*running};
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
  // gVisor lists the CPUs, but with nothing but zeros.
  return time.total > 0 ? std::optional(time) : std::nullopt;
}

Nanos ProcessCpuTime() {
  return ReadClock(CLOCK_PROCESS_CPUTIME_ID).value_or(0);
}

}  // namespace drover::internal
