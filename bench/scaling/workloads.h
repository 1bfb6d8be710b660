// The programs whose scaling is predicted. The same code runs on the modelled
// machine and, to check the model, on the real one.

#ifndef DROVER_BENCH_SCALING_WORKLOADS_H_
#define DROVER_BENCH_SCALING_WORKLOADS_H_

#include <cstdint>
#include <functional>
#include <span>

#include "absl/strings/string_view.h"
#include "bench/harness/row.h"

namespace drover::bench {

struct Trial {
  int cores;
  int64_t leaves;  // A power of two.
  // Does one leaf's work. Any thread may call it.
  std::function<void()> compute;
  // Called when the set-up is over, just before the clock starts.
  std::function<void()> on_start = [] {};
};

struct Workload {
  const char* name;
  double leaf_nanos;
  // About 4 ms of work, so that waking the workers is a small part. It is less
  // for a workload that does not scale, which is slow to simulate.
  int64_t leaves_per_core;
  // The least speed-up at 64 cores that --check accepts, or zero for none.
  double wanted_speed_up;
  Figure (*run)(const Trial&);  // Gives nanoseconds for each leaf.
  bool has_submitters =
      false;  // Whether threads outside the pool submit the leaves.
};

std::span<const Workload> Workloads();

// Returns null if there is none of that name.
const Workload* FindWorkload(absl::string_view name);

}  // namespace drover::bench

#endif  // DROVER_BENCH_SCALING_WORKLOADS_H_
