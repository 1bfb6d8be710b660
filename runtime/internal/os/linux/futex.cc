#include "drover/runtime/internal/os/futex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <limits>

#include "drover/runtime/internal/os/clock.h"

namespace drover::internal {
namespace {

// What SYS_futex takes. A 32-bit C library's timespec may have wider seconds.
struct KernelTime {
  __kernel_long_t seconds;
  __kernel_long_t nanos;
};

KernelTime ToKernelTime(Nanos time) {
  constexpr Nanos kSecond = 1'000'000'000;
  constexpr Nanos kMostSeconds = std::numeric_limits<__kernel_long_t>::max();
  return {static_cast<__kernel_long_t>(std::min(time / kSecond, kMostSeconds)),
          static_cast<__kernel_long_t>(time % kSecond)};
}

}  // namespace

bool FutexWait(const FutexWord& word, uint32_t expected, Nanos deadline) {
  const KernelTime until = ToKernelTime(deadline);
  // The bitset form takes an absolute time on the monotonic clock.
  return syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                 deadline == kNever ? nullptr : &until, nullptr,
                 FUTEX_BITSET_MATCH_ANY) == 0 ||
         errno != ETIMEDOUT;
}

void FutexWakeOne(const FutexWord* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

void FutexWakeAll(const FutexWord* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace drover::internal
