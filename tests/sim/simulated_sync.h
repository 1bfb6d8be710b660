// Stands in for the primitives of runtime/internal/sync/sync.h in a simulation.
// Another thread may run before each atomic operation, and after each write.

#ifndef DROVER_TESTS_SIM_SIMULATED_SYNC_H_
#define DROVER_TESTS_SIM_SIMULATED_SYNC_H_

#include <sched.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <source_location>
#include <type_traits>

#include "tests/sim/fault.h"
#include "tests/sim/heap.h"
#include "tests/sim/schedule.h"
#include "tests/sim/simulator.h"

namespace drover::internal {

// It needs no real atomic, since only one thread runs at a time.
template <class T>
class Atomic {
  using Order = std::memory_order;
  using Site = std::source_location;
  using Access = sim::Step::Kind;
  using Kind = sim::Fault::Kind;
  static constexpr Order kSeqCst = std::memory_order_seq_cst;

 public:
  constexpr Atomic() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Atomic(T value) : value_(value) {}
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;

  T load(Order /*order*/ = kSeqCst, Site site = Site::current()) const {
    return Read(Access::kLoad, site);
  }

  void store(T value, Order order = kSeqCst, Site site = Site::current()) {
    Read(order == kSeqCst ? Access::kModify : Access::kStore, site);
    if (!sim::HasFault(Kind::kDropStore, site)) Write(value, site);
  }

  T exchange(T value, Order /*order*/ = kSeqCst, Site site = Site::current()) {
    return Modify([=](T /*old*/) { return value; }, site);
  }
  T fetch_add(T value, Order /*order*/ = kSeqCst, Site site = Site::current()) {
    return Modify([=](T old) { return old + value; }, site);
  }
  T fetch_sub(T value, Order /*order*/ = kSeqCst, Site site = Site::current()) {
    return Modify([=](T old) { return old - value; }, site);
  }
  T fetch_and(T value, Order /*order*/ = kSeqCst, Site site = Site::current()) {
    return Modify([=](T old) { return old & value; }, site);
  }
  T fetch_or(T value, Order /*order*/ = kSeqCst, Site site = Site::current()) {
    return Modify([=](T old) { return old | value; }, site);
  }

  bool compare_exchange_strong(T& expected, T value, Order /*order*/ = kSeqCst,
                               Site site = Site::current()) {
    if (const T old = Read(Access::kModify, site); old != expected) {
      expected = old;
      return false;
    }
    if (sim::HasFault(Kind::kSplit, site)) Read(Access::kModify, site);
    Write(value, site);
    return true;
  }
  bool compare_exchange_weak(T& expected, T value, Order order = kSeqCst,
                             Site site = Site::current()) {
    return compare_exchange_strong(expected, value, order, site);
  }

  // An operator cannot learn where it is called.
  // NOLINTNEXTLINE(google-explicit-constructor)
  operator T() const { return load(kSeqCst, {}); }
  T operator=(T value) {
    store(value, kSeqCst, {});
    return value;
  }
  T operator++() { return fetch_add(1, kSeqCst, {}) + 1; }
  T operator--() { return fetch_sub(1, kSeqCst, {}) - 1; }
  T operator++(int) { return fetch_add(1, kSeqCst, {}); }
  T operator+=(T value) { return fetch_add(value, kSeqCst, {}) + value; }
  T operator-=(T value) { return fetch_sub(value, kSeqCst, {}) - value; }

 private:
  // This and Write are not inlined, since some of the library inlines all it
  // can.
  [[gnu::noinline]] T Read(Access access, const Site& site) const {
    if (sim::Simulator* const simulator = sim::Simulator::Get()) {
      simulator->Take({access, this, site});
      if (sim::IsFreed(this))
        simulator->Fail("memory", "a freed atomic is used");
    }
    return Visible(site);
  }

  // The value, without the bits that a fault hides.
  T Visible(const Site& site) const {
    if constexpr (std::is_integral_v<T>) {
      if (sim::HasFault(Kind::kHideBits, site)) {
        return static_cast<T>(static_cast<uint64_t>(value_) &
                              ~sim::current_fault.bits);
      }
    }
    return value_;
  }

  [[gnu::noinline]] void Write(T value, const Site& site) {
    if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(value | (value_ ^ Visible(site)));
    }
    value_ = value;
    if (sim::Simulator* const simulator = sim::Simulator::Get())
      simulator->Take({Access::kAfterWrite});
  }

  T Modify(auto change, const Site& site) {
    const T old = Read(Access::kModify, site);
    if (sim::HasFault(Kind::kSplit, site)) Read(Access::kModify, site);
    Write(static_cast<T>(change(old)), site);
    return old;
  }

  T value_ = T();
};

// This overloads the Prefetch of os/processor.h.
template <class T>
void Prefetch(Atomic<T>* atomic) {
  if (sim::Simulator* const simulator = sim::Simulator::Get())
    simulator->Take({sim::Step::Kind::kPrefetch, atomic});
}

// libc.cc simulates these.
using Mutex = std::mutex;
using MutexLock = std::lock_guard<Mutex>;
inline uint64_t CycleCount() { return 0; }
inline void YieldThread() { sched_yield(); }

inline void CpuRelax() {
  if (sim::Simulator* const simulator = sim::Simulator::Get())
    simulator->Take({sim::Step::Kind::kPause});
}
inline void LightFence() {}

inline constexpr size_t kCacheLine = 64;

// The tests set this. The model of many cores keeps the shipped thresholds.
inline bool low_thresholds = false;
inline int Threshold(int steps) { return low_thresholds ? 2 : steps; }

}  // namespace drover::internal

#endif  // DROVER_TESTS_SIM_SIMULATED_SYNC_H_
