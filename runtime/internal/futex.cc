#include "drover/runtime/internal/futex.h"

#include <cstdint>

#include "drover/runtime/internal/clock.h"

#if defined(__linux__) && !defined(DROVER_PORTABLE)

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <ctime>

namespace drover::internal {

bool FutexWait(const FutexWord& word, uint32_t expected, Nanos deadline) {
  constexpr Nanos kSecond = 1'000'000'000;
  const timespec until = {deadline / kSecond, deadline % kSecond};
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

#else  // Without a futex, words share a table of condition variables.

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace drover::internal {
struct [[gnu::visibility("default")]] Bucket {
  std::mutex mutex;
  std::condition_variable changed;
};

// Visible, so that all shared objects in a process have one table.
[[gnu::visibility("default")]] inline Bucket& BucketOf(const FutexWord* word) {
  constexpr uintptr_t kBuckets = 251;
  // Never destroyed: workers may still be asleep when the process exits.
  static auto* const buckets = new Bucket[kBuckets];
  return buckets[reinterpret_cast<uintptr_t>(word) % kBuckets];
}

bool FutexWait(const FutexWord& word, uint32_t expected, Nanos deadline) {
  Bucket& bucket = BucketOf(&word);
  std::unique_lock lock(bucket.mutex);
  if (word.load(std::memory_order_relaxed) != expected) return true;
  // A century is as good as never, and overflows no library's arithmetic.
  const std::chrono::nanoseconds until(std::min(deadline, kNever / 3));
  return bucket.changed.wait_until(
             lock, std::chrono::steady_clock::time_point(until)) ==
         std::cv_status::no_timeout;
}

// The first sleeper in a bucket may be waiting for another word.
void FutexWakeOne(const FutexWord* word) { FutexWakeAll(word); }

void FutexWakeAll(const FutexWord* word) {
  Bucket& bucket = BucketOf(word);
  const std::lock_guard lock(bucket.mutex);
  bucket.changed.notify_all();
}

}  // namespace drover::internal

#endif
