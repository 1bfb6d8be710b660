// A model of a machine with a core for each thread, as a simulation's schedule.
//
// Each thread has a clock, and the one that is furthest behind runs. An atomic
// operation is cheap if its core has the cache line. Otherwise it waits for the
// line, which serves one transfer at a time. That queueing is what stops a
// program from scaling. docs/scaling.md says what the model leaves out.

#ifndef DROVER_BENCH_SCALING_MACHINE_H_
#define DROVER_BENCH_SCALING_MACHINE_H_

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tests/sim/schedule.h"

namespace drover::bench {

// In nanoseconds. docs/scaling.md says where the defaults come from.
struct Costs {
  double transfer = 100;  // Fetching a line that another core has written.
  double plain = 1;  // The plain code that goes with each atomic operation.
  double modify = 4.7;
  double pause = 15;
  double clock = 21;
  double system_call = 300;
  double waking = 4'500;       // For the waker.
  double wake_up = 19'000;     // Until the woken thread runs.
  double heavy_fence = 4'000;  // For the caller.
  double interrupt = 1'000;  // For each other running thread, at a heavy fence.
};

class Machine final : public sim::Schedule {
 public:
  static constexpr size_t kMaxThreads = 128;

  Machine(int cpus, const Costs& costs) : cpus_(cpus), costs_(costs) {}

  // Has `thread` compute for that long.
  void Compute(size_t thread, double nanos) { clocks_[thread] += nanos; }

  // The `count` places in the source that have waited longest for cache lines
  // since ForgetWaits, each on a line with its share of `core_nanos`.
  std::string DescribeWaits(size_t count, double core_nanos) const;
  void ForgetWaits() { waits_.clear(); }

  int cpus() const override { return cpus_; }
  std::string ToString() const override { return "a model of a machine"; }
  int64_t step_limit() const override {
    return std::numeric_limits<int64_t>::max();
  }
  sim::Nanos Now(size_t thread) const override;
  bool BeginStep(size_t thread, const sim::Step& step) override;
  bool EndStep(size_t thread, const sim::Step& step) override;
  size_t Choose(std::span<const size_t> runnable) override;
  size_t ChooseFirstToWake(size_t threads) override {
    return ++wakes_ % threads;
  }
  void OnStarted(size_t thread, size_t starter) override;
  void OnWoken(size_t thread, size_t waker) override;
  void OnTimedOut(size_t thread, sim::Nanos deadline) override;

 private:
  struct Line {
    std::bitset<kMaxThreads> holders;
    bool dirty = false;
    double free_at = 0;        // When its latest transfer ends.
    double prefetched_at = 0;  // When its latest prefetch brings it.
  };

  Line& LineOf(const sim::Step& step);
  static bool Misses(const Line& line, size_t thread, const sim::Step& step);
  bool Access(size_t thread, const sim::Step& step);
  void Prefetch(size_t thread, const sim::Step& step);
  void LockFutex(size_t thread, const void* futex);
  void ResumeAt(size_t thread, double time);

  const int cpus_;
  const Costs costs_;
  std::vector<double> clocks_;  // Since sim::kStartTime.
  double earliest_other_ =
      0;  // Of the threads that could run in this one's place.
  std::unordered_map<uintptr_t, Line> lines_;
  std::unordered_map<const void*, Line> futex_locks_;
  std::map<std::pair<const char*, uint32_t>, double>
      waits_;                          // By file and line.
  std::bitset<kMaxThreads> fetching_;  // The threads that wait for a line.
  size_t wakes_ = 0;
};

}  // namespace drover::bench

#endif  // DROVER_BENCH_SCALING_MACHINE_H_
