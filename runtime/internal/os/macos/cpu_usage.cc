#include "drover/runtime/internal/os/cpu_usage.h"

#include <mach/mach.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>
#include <optional>
#include <span>
#include <vector>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/posix/read_clock.h"
#include "drover/runtime/internal/os/process.h"

namespace drover::internal {
namespace {

Nanos FromTimeValue(time_value_t time) {
  return (Nanos{time.seconds} * 1'000'000 + time.microseconds) * 1'000;
}

}  // namespace

ThreadProbe ProbeThisThread() {
  return {ThisThreadId(), pthread_mach_thread_np(pthread_self())};
}

std::optional<ThreadUsage> UsageOfThread(ThreadProbe thread) {
  thread_basic_info_data_t info = {};
  mach_msg_type_number_t count = THREAD_BASIC_INFO_COUNT;
  if (thread_info(static_cast<mach_port_t>(thread.clock), THREAD_BASIC_INFO,
                  reinterpret_cast<thread_info_t>(&info),
                  &count) != KERN_SUCCESS) {
    return std::nullopt;
  }
  return ThreadUsage{FromTimeValue(info.user_time) +
                     FromTimeValue(info.system_time)};
}

// With no affinity, `cpus` is always all of them.
std::optional<IdleTime> IdleTimeOf(const std::vector<int>& cpus) {
  // Each call of mach_host_self takes another reference to the port.
  static const host_t host = mach_host_self();
  natural_t count = 0;
  processor_info_array_t array = nullptr;
  mach_msg_type_number_t words = 0;
  // The sum from host_statistics may be a second old, and soon wraps.
  if (host_processor_info(host, PROCESSOR_CPU_LOAD_INFO, &count, &array,
                          &words) != KERN_SUCCESS) {
    return std::nullopt;
  }
  int64_t ticks = 0;
  for (const processor_cpu_load_info& load :
       std::span(reinterpret_cast<processor_cpu_load_info*>(array), count)) {
    ticks += load.cpu_ticks[CPU_STATE_IDLE];
  }
  vm_deallocate(mach_task_self(), reinterpret_cast<vm_address_t>(array),
                words * sizeof(*array));
  return IdleTime{static_cast<int>(cpus.size()),
                  ticks * (1'000'000'000 / sysconf(_SC_CLK_TCK))};
}

Nanos ProcessCpuTime() {
  return ReadClock(CLOCK_PROCESS_CPUTIME_ID).value_or(0);
}

}  // namespace drover::internal
