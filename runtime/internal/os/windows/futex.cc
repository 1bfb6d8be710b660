// WaitOnAddress counts its time-out in ticks of the system timer, which are
// 15.6 ms apart. So a timed wait uses it only until the deadline is near, and
// then sleeps on a high-resolution timer. A thread cannot wait for both, so
// such a sleeper lists itself by its word, with an event for a waker to set.
//
// Invariant: a sleeper checks its word and lists itself under the lock that a
// waker takes after changing the word. So one of them sees the other.

#include "drover/runtime/internal/os/futex.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/windows/api.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {
namespace {

constexpr Nanos kMillisecond = 1'000'000;
constexpr Nanos kSystemTick = 16 * kMillisecond;

// CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, which older headers lack.
constexpr DWORD kHighResolution = 2;

struct PreciseSleeper : ListLink<PreciseSleeper> {
  const FutexWord* word = nullptr;
  HANDLE woken = nullptr;
};

// A Bucket has no destructor, since workers may be asleep when the process
// exits.
struct alignas(kFalseSharingRange) Bucket {
  SRWLOCK lock = SRWLOCK_INIT;
  IntrusiveList<PreciseSleeper> sleepers;
};

Bucket& BucketOf(const FutexWord* word) {
  static constinit std::array<Bucket, 61> buckets;
  return buckets[reinterpret_cast<uintptr_t>(word) % buckets.size()];
}

void SleepCoarsely(const FutexWord& word, uint32_t expected, DWORD millis) {
  AddressWaits::Get().wait(const_cast<FutexWord*>(&word), &expected,
                           sizeof(expected), millis);
}

// Returns false, without sleeping, if there is no such timer to be had, as
// before Windows 10 version 1803.
bool TrySleepPrecisely(const FutexWord& word, uint32_t expected, Nanos delay) {
  const UniqueHandle timer(CreateWaitableTimerExW(
      nullptr, nullptr, kHighResolution, TIMER_ALL_ACCESS));
  const UniqueHandle woken(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  LARGE_INTEGER due = {};
  due.QuadPart = -(delay / 100 + 1);  // Negative means relative.
  if (!timer || !woken ||
      !SetWaitableTimer(timer.get(), &due, 0, nullptr, nullptr, FALSE)) {
    return false;
  }
  const std::array either = {woken.get(), timer.get()};
  PreciseSleeper sleeper;
  sleeper.word = &word;
  sleeper.woken = woken.get();
  Bucket& bucket = BucketOf(&word);
  AcquireSRWLockExclusive(&bucket.lock);
  if (word.load(std::memory_order_relaxed) == expected) {
    bucket.sleepers.PushBack(sleeper);
    ReleaseSRWLockExclusive(&bucket.lock);
    WaitForMultipleObjects(2, either.data(), /*bWaitAll=*/FALSE, INFINITE);
    AcquireSRWLockExclusive(&bucket.lock);
    bucket.sleepers.Remove(sleeper);
  }
  ReleaseSRWLockExclusive(&bucket.lock);
  return true;
}

// A word seldom has several precise sleepers, so even FutexWakeOne wakes them
// all.
void WakePreciseSleepers(const FutexWord* word) {
  Bucket& bucket = BucketOf(word);
  AcquireSRWLockExclusive(&bucket.lock);
  for (const PreciseSleeper* sleeper = bucket.sleepers.front();
       sleeper != nullptr; sleeper = sleeper->next_in_list()) {
    if (sleeper->word == word) SetEvent(sleeper->woken);
  }
  ReleaseSRWLockExclusive(&bucket.lock);
}

}  // namespace

bool FutexWait(const FutexWord& word, uint32_t expected, Nanos deadline) {
  if (deadline == kNever) {
    SleepCoarsely(word, expected, INFINITE);
    return true;
  }
  const Nanos left = deadline - Now();
  if (left <= 0) return false;
  if (left > 2 * kSystemTick) {
    // This sleep may end a tick late, so it aims a tick early. The caller then
    // calls again for the remaining time.
    const Nanos millis =
        std::min<Nanos>((left - kSystemTick) / kMillisecond, INFINITE - 1);
    SleepCoarsely(word, expected, static_cast<DWORD>(millis));
  } else if (!TrySleepPrecisely(word, expected, left)) {
    SleepCoarsely(word, expected, static_cast<DWORD>(left / kMillisecond + 1));
  }
  return Now() < deadline;
}

void FutexWakeOne(const FutexWord* word) {
  AddressWaits::Get().wake_one(const_cast<FutexWord*>(word));
  WakePreciseSleepers(word);
}

void FutexWakeAll(const FutexWord* word) {
  AddressWaits::Get().wake_all(const_cast<FutexWord*>(word));
  WakePreciseSleepers(word);
}

}  // namespace drover::internal
