// Stands in for the primitives of runtime/internal/sync/sync.h under
// --config=jitter. They are the real ones, with a random delay before and after
// each operation, so that windows of a few nanoseconds are actually hit.

#ifndef DROVER_TESTS_STRESS_JITTER_SYNC_H_
#define DROVER_TESTS_STRESS_JITTER_SYNC_H_

#include <sched.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <mutex>

namespace drover::internal {

// Each new thread takes the next number from here. A test stores its seed.
inline constinit std::atomic<uint64_t> jitter_seed{1};

inline void Jitter() {
  static constinit thread_local uint64_t state = 0;
  if (state == 0) state = jitter_seed.fetch_add(1, std::memory_order_relaxed);
  state = state * 6364136223846793005 + 1442695040888963407;
  const uint64_t dice = state >> 53;  // Uniform from 0 to 2,047.
  if (dice == 0) {
    const timespec nap = {0, 20'000};
    nanosleep(&nap, nullptr);
  } else if (dice < 32) {
    sched_yield();
  } else if (dice < 128) {
    for (volatile uint64_t i = 0; i < 4 * dice;) i = i + 1;
  }
}

struct JitterAround {
  JitterAround() { Jitter(); }
  ~JitterAround() { Jitter(); }
};

#define DROVER_JITTERED(name, qualifier)                       \
  template <class... Args>                                     \
  auto name(Args&&... args) qualifier {                        \
    const JitterAround jitter;                                 \
    return std::atomic<T>::name(static_cast<Args&&>(args)...); \
  }

template <class T>
struct Atomic : std::atomic<T> {
  using std::atomic<T>::atomic;

  DROVER_JITTERED(load, const)
  DROVER_JITTERED(store, )
  DROVER_JITTERED(exchange, )
  DROVER_JITTERED(compare_exchange_weak, )
  DROVER_JITTERED(compare_exchange_strong, )
  DROVER_JITTERED(fetch_add, )
  DROVER_JITTERED(fetch_sub, )
  DROVER_JITTERED(fetch_and, )
  DROVER_JITTERED(fetch_or, )

  operator T() const { return load(); }  // NOLINT(google-explicit-constructor)

  T operator=(T value) {
    store(value);
    return value;
  }
};

#undef DROVER_JITTERED

class Mutex {
 public:
  void lock() {
    const JitterAround jitter;
    mutex_.lock();
  }
  bool try_lock() {
    const JitterAround jitter;
    return mutex_.try_lock();
  }
  void unlock() {
    const JitterAround jitter;
    mutex_.unlock();
  }

 private:
  std::mutex mutex_;
};

using MutexLock = std::lock_guard<Mutex>;

inline uint64_t CycleCount() { return 0; }
inline void CpuRelax() {}
inline void YieldThread() { sched_yield(); }
inline void LightFence() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

inline constexpr size_t kCacheLine = 64;

constexpr int Threshold(int /*steps*/) { return 2; }

}  // namespace drover::internal

#endif  // DROVER_TESTS_STRESS_JITTER_SYNC_H_
