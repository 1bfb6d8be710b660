// The primitives that every concurrent protocol in Drover is written in.
//
// Protocols name them only through this header, so that tests can substitute a
// model checker's, or ones with random delays, and check the code that ships.

#ifndef DROVER_RUNTIME_INTERNAL_SYNC_SYNC_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_SYNC_H_

#include "drover/runtime/internal/base/standard.h"

#include <cstddef>
#include <cstdint>

#ifdef DROVER_SYNC_HEADER
#include DROVER_SYNC_HEADER
#else
#include <atomic>
#include <mutex>
#include <thread>

#include "drover/runtime/internal/os/processor.h"

namespace drover::internal {

template <class T>
using Atomic = std::atomic<T>;
using Mutex = std::mutex;
using MutexLock = std::lock_guard<Mutex>;

inline constexpr size_t kCacheLine = 64;

// A number of steps after which a protocol changes its mode. Tests lower it, so
// that short programs get there.
constexpr int Threshold(int steps) { return steps; }

// One step of a busy wait.
inline void CpuRelax() { SpinHint(); }

inline void YieldThread() { std::this_thread::yield(); }

// This is zero where there is no cycle counter, as in virtual time.
inline uint64_t CycleCount() { return ReadCycleCounter(); }

// Orders this thread's accesses for a thread that calls HeavyFence
// (os/fence.h).
inline void LightFence() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace drover::internal
#endif  // DROVER_SYNC_HEADER

namespace drover::internal {

// How far apart to keep data that different threads write. Processors fetch
// lines in pairs.
inline constexpr size_t kFalseSharingRange = 2 * kCacheLine;

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_SYNC_H_
