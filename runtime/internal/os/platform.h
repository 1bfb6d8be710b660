// The system's types that appear in headers, and what its threads can do.

#ifndef DROVER_RUNTIME_INTERNAL_OS_PLATFORM_H_
#define DROVER_RUNTIME_INTERNAL_OS_PLATFORM_H_

#include <cstddef>

#if defined(__linux__) || defined(__APPLE__)
#include <pthread.h>

#include <csignal>
#elif !defined(_WIN32)
#error "Drover has back ends for Linux, macOS and Windows only"
#endif

namespace drover::internal {

#ifdef _WIN32
using ThreadHandle = void*;
struct SignalMask {};
#else
using ThreadHandle = pthread_t;
using SignalMask = sigset_t;
#endif

struct Platform {
  const char* name;
  size_t max_thread_name_bytes;
  bool threads_have_affinity;
  bool threads_have_niceness;
  // If not zero, CPUs come in groups of this size, and a thread's affinity must
  // lie within one group.
  int cpu_group_size = 0;
};

#if defined(_WIN32)
inline constexpr Platform kPlatform = {.name = "Windows",
                                       .max_thread_name_bytes = 255,
                                       .threads_have_affinity = true,
                                       .threads_have_niceness = true,
                                       .cpu_group_size = 64};
#elif defined(__APPLE__)
inline constexpr Platform kPlatform = {.name = "macOS",
                                       .max_thread_name_bytes = 63,
                                       .threads_have_affinity = false,
                                       .threads_have_niceness = false};
#else
inline constexpr Platform kPlatform = {.name = "Linux",
                                       .max_thread_name_bytes = 15,
                                       .threads_have_affinity = true,
                                       .threads_have_niceness = true};
#endif

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_PLATFORM_H_
