// Stands in for the primitives of runtime/internal/sync/sync.h, so that the
// shipped protocols run under the Relacy race detector.

#ifndef DROVER_TESTS_MODEL_RELACY_SYNC_H_
#define DROVER_TESTS_MODEL_RELACY_SYNC_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <type_traits>

#include <relacy/relacy.hpp>

// Relacy would have the code under test spelled its way.
#undef delete
#undef free
#undef memory_order_acq_rel
#undef memory_order_acquire
#undef memory_order_relaxed
#undef memory_order_release
#undef memory_order_seq_cst
#undef new
#undef Sleep

#include "tests/model/mutant.h"

namespace drover::internal {

// Where an operation is written.
struct Site : rl::debug_info {
  // NOLINTNEXTLINE(google-explicit-constructor)
  Site(const char* function = __builtin_FUNCTION(),
       const char* file = __builtin_FILE(), unsigned line = __builtin_LINE())
      : rl::debug_info(function, file, line) {}
};

// Fails a run that uses an object after its destructor. Relacy's own check
// rests on a store that the compiler may drop as dead.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;
  ~Lifetime() { mark_ = 0; }

  void Check() const { RL_ASSERT(mark_ == kAlive); }

 private:
  static constexpr uint32_t kAlive = 0x5AFE'C0DE;

  volatile uint32_t mark_ = kAlive;
};

template <class T>
class Atomic {
  using Order = std::memory_order;

 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  Atomic(T value = T()) { bits_.store(Pack(value), rl::mo_relaxed, Site()); }

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator T() const { return load(); }
  Atomic& operator=(T value) {
    store(value, Order::seq_cst);
    return *this;
  }

  T load(Order order = Order::seq_cst, Site site = {}) const {
    if (model::Mutated(model::Fault::kReadZero, "load", site.func_)) return T();
    return Checked(bits_.load(Pick(order, "load", site), site));
  }

  void store(T value, Order order, Site site = {}) {
    bits_.store(Pack(value), Pick(order, "store", site), site);
    lifetime_.Check();
  }

  T exchange(T value, Order order, Site site = {}) {
    return Checked(bits_.exchange(Pack(value), Pick(order, "rmw", site), site));
  }
  T fetch_add(T value, Order order = Order::seq_cst, Site site = {}) {
    return Checked(
        bits_.fetch_add(Pack(value), Pick(order, "rmw", site), site));
  }
  T fetch_sub(T value, Order order = Order::seq_cst, Site site = {}) {
    const T before =
        Checked(bits_.fetch_sub(Pack(value), Pick(order, "rmw", site), site));
    return model::Mutated(model::Fault::kIgnoreResult, "rmw", site.func_)
               ? T()
               : before;
  }
  T fetch_or(T value, Order order, Site site = {}) {
    return Checked(bits_.fetch_or(Pack(value), Pick(order, "rmw", site), site));
  }
  T fetch_and(T value, Order order, Site site = {}) {
    return Checked(
        bits_.fetch_and(Pack(value), Pick(order, "rmw", site), site));
  }

  bool compare_exchange_strong(T& expected, T value,
                               Order order = Order::seq_cst, Site site = {}) {
    if (model::Mutated(model::Fault::kSkipCompare, "rmw", site.func_)) {
      exchange(value, order, site);
      return true;
    }
    Bits wanted = Pack(value);
    if (model::Mutated(model::Fault::kClearBits, "rmw", site.func_)) {
      wanted &= static_cast<Bits>(~model::current_mutant.bits);
    }
    Bits seen = Pack(expected);
    const bool swapped = bits_.compare_exchange_strong(
        seen, wanted, Pick(order, "rmw", site), site);
    expected = Checked(seen);
    return swapped;
  }

  bool compare_exchange_weak(T& expected, T value, Order order,
                             Site site = {}) {
    return rl::rand(8) != 0 &&
           compare_exchange_strong(expected, value, order, site);
  }

  // The latest value, as the kernel reads a futex.
  T latest() const { return Unpack(bits_.debug_value()); }

 private:
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

  static Bits Pack(T value) {
    if constexpr (std::is_pointer_v<T>) {
      return std::bit_cast<Bits>(value);
    } else {
      return static_cast<Bits>(value);
    }
  }

  static T Unpack(Bits bits) {
    if constexpr (std::is_pointer_v<T>) {
      return std::bit_cast<T>(bits);
    } else {
      return static_cast<T>(bits);
    }
  }

  // The check comes after an operation, since other threads run at its start.
  T Checked(Bits bits) const {
    lifetime_.Check();
    return Unpack(bits);
  }

  static rl::memory_order Pick(Order order, const char* operation, Site site) {
    if (model::Mutated(model::Fault::kRelax, operation, site.func_)) {
      return rl::mo_relaxed;
    }
    switch (order) {
      case Order::relaxed:
        return rl::mo_relaxed;
      case Order::acquire:
        return rl::mo_acquire;
      case Order::release:
        return rl::mo_release;
      case Order::acq_rel:
        return rl::mo_acq_rel;
      default:
        return rl::mo_seq_cst;
    }
  }

  rl::atomic<Bits> bits_;
  Lifetime lifetime_;
};

class Mutex {
 public:
  // The standard lets this fail for no reason, and callers then use lock().
  static bool try_lock() { return false; }
  void lock() {
    if (!model::Mutated(model::Fault::kSkip, "lock")) mutex_.lock(Site());
  }
  void unlock() {
    if (!model::Mutated(model::Fault::kSkip, "lock")) mutex_.unlock(Site());
  }

 private:
  rl::mutex mutex_;
};

using MutexLock = std::lock_guard<Mutex>;

inline uint64_t CycleCount() { return 0; }
inline void CpuRelax() {}
inline void YieldThread() { rl::yield(1, Site()); }
inline void LightFence() {}

// Relacy's allocator ignores wider alignments.
inline constexpr size_t kCacheLine = 8;

constexpr int Threshold(int /*steps*/) { return 1; }

}  // namespace drover::internal

#endif  // DROVER_TESTS_MODEL_RELACY_SYNC_H_
