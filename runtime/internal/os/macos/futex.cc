#include "drover/runtime/internal/os/futex.h"

#include <cerrno>
#include <cstdint>

#include "drover/runtime/internal/os/clock.h"

// libSystem has these from macOS 11 on, with no header. The C++ library waits
// on them too. Their public form, os_sync_wait_on_address, needs macOS 14.4.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" int __ulock_wait2(uint32_t operation, const void* address,
                             uint64_t value, uint64_t timeout_ns,
                             uint64_t unused);
extern "C" int __ulock_wake(uint32_t operation, const void* address,
                            uint64_t unused);
// NOLINTEND(bugprone-reserved-identifier)

namespace drover::internal {
namespace {

constexpr uint32_t kCompareAndWait = 1;
constexpr uint32_t kWakeAll = 1 << 8;
constexpr uint32_t kReturnNegatedErrno = 1 << 24;

void Wake(const FutexWord* word, uint32_t flags) {
  while (__ulock_wake(kCompareAndWait | kReturnNegatedErrno | flags, word, 0) ==
         -EINTR) {
  }
}

}  // namespace

bool FutexWait(const FutexWord& word, uint32_t expected, Nanos deadline) {
  Nanos timeout = 0;  // Zero means no time-out.
  if (deadline != kNever) {
    timeout = deadline - Now();
    if (timeout <= 0) return false;
  }
  __ulock_wait2(kCompareAndWait | kReturnNegatedErrno, &word, expected,
                static_cast<uint64_t>(timeout), 0);
  // The kernel's time-out is on another clock than ours.
  return deadline == kNever || Now() < deadline;
}

void FutexWakeOne(const FutexWord* word) { Wake(word, 0); }
void FutexWakeAll(const FutexWord* word) { Wake(word, kWakeAll); }

}  // namespace drover::internal
