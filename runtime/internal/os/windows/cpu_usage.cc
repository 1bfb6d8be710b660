#include "drover/runtime/internal/os/cpu_usage.h"

#include <optional>
#include <vector>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/os/windows/api.h"

namespace drover::internal {
namespace {

Nanos FromFileTime(FILETIME time) {
  return (Nanos{time.dwHighDateTime} << 32 | time.dwLowDateTime) * 100;
}

// `get_times` is GetThreadTimes or GetProcessTimes.
std::optional<Nanos> CpuTimeOf(HANDLE handle,
                               decltype(&GetThreadTimes) get_times) {
  FILETIME created, ended, kernel, user;
  if (!get_times(handle, &created, &ended, &kernel, &user)) return std::nullopt;
  return FromFileTime(kernel) + FromFileTime(user);
}

}  // namespace

ThreadProbe ProbeThisThread() { return {ThisThreadId()}; }

std::optional<ThreadUsage> UsageOfThread(ThreadProbe thread) {
  const UniqueHandle handle(OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE,
                                       static_cast<DWORD>(thread.id)));
  const std::optional<Nanos> running = CpuTimeOf(handle.get(), GetThreadTimes);
  if (!running) return std::nullopt;
  return ThreadUsage{*running};
}

// Windows gives only the sum for the calling thread's whole group of CPUs.
std::optional<IdleTime> IdleTimeOf(const std::vector<int>& cpus) {
  FILETIME idle, kernel, user;
  if (GetActiveProcessorGroupCount() > 1 ||
      cpus.size() != GetActiveProcessorCount(0) ||
      !GetSystemTimes(&idle, &kernel, &user)) {
    return std::nullopt;
  }
  return IdleTime{static_cast<int>(cpus.size()), FromFileTime(idle)};
}

Nanos ProcessCpuTime() {
  return CpuTimeOf(GetCurrentProcess(), GetProcessTimes).value_or(0);
}

}  // namespace drover::internal
