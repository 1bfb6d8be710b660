// Instruments that the workloads share.

#ifndef DROVER_BENCH_HARNESS_MEASURE_H_
#define DROVER_BENCH_HARNESS_MEASURE_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "bench/harness/row.h"

namespace drover::bench {

class Stopwatch {
 public:
  double nanos() const {
    return std::chrono::duration<double, std::nano>(Clock::now() - start_)
        .count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Counts tasks without making their threads share a cache line.
class TaskCounter {
 public:
  void Add() {
    if (own_counter_ != id_) Enrol();
    own_count_->store(own_count_->load(std::memory_order_relaxed) + 1,
                      std::memory_order_release);
  }

  // Sleeps until the total reaches `count`, or a minute passes, and returns it.
  int64_t AwaitTotal(int64_t count) const;

 private:
  struct alignas(128) Count {
    std::atomic<int64_t> value{0};
  };

  void Enrol();

  static inline std::atomic<int> next_id_{1};
  static inline constinit thread_local int own_counter_ = 0;
  static inline constinit thread_local std::atomic<int64_t>* own_count_ =
      nullptr;

  const int id_ = next_id_++;
  std::vector<Count> counts_{2048};
  alignas(128) std::atomic<size_t> enrolled_{0};
};

// Work that cannot be skipped or overlapped: a chain of `steps` hashes.
inline uint64_t Churn(uint64_t state, int steps) {
  for (int i = 0; i < steps; ++i) {
    state = (state ^ state >> 29) * 0x9E3779B97F4A7C15 + 1;
  }
  return state ^ state >> 32;
}

// Keeps work from being folded away. With g++ 12,
// benchmark::DoNotOptimize can replace the value with garbage.
template <class T>
T Opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Returns the best rate, in units a nanosecond, that `work(units)` reaches in a
// few tries.
double UnitsPerNano(absl::FunctionRef<void(int)> work);

// Does a fixed amount of computing, which takes `nanos` on a free CPU.
void Burn(double nanos);

// Returns `figure` if `result` equals `expected`, or else an error.
Figure Checked(double figure, int64_t result, int64_t expected);

double Median(std::vector<double> values);
// Returns infinity if there are no values.
double Percentile(std::vector<double> values, double share);

// These return what a shell command prints, as text and as a number.
absl::StatusOr<std::string> OutputOf(const std::string& command);
Figure FigureFrom(const std::string& command);

// Returns the value from the first "key: value" line of a file in /proc.
std::string ProcField(const char* file, absl::string_view key);

// One of the sizes in /proc/self/status.
double ProcessBytes(absl::string_view key);

double ProcessCpuNanos();
double HeapBytes();

// Binds the calling thread to the `index`th of `cpus`, going round.
void Pin(const std::vector<int>& cpus, int index);
std::vector<int> UsableCpus();

// How long a cache line takes to go to another core and back. On virtual
// machines this changes from second to second, and many rows with it. Zero on
// one CPU.
double CacheLineRoundTripNanos();

}  // namespace drover::bench

#endif  // DROVER_BENCH_HARNESS_MEASURE_H_
