// Whether a task that finds every thread busy waits or gets a new thread.
//
// The policy is asked when the pool has its core threads, is below its max, and
// has room in its queue. It runs on the submitting thread, on several at once.
// MeasureLoad also asks it, about a queue that is nearly full.
//
//   struct GrowWhenHalfFull {
//     bool ShouldGrow(const drover::Pressure& pressure) const {
//       return pressure.waiting >= pressure.capacity / 2;
//     }
//   };
//
// A pool first asks with a cheap overestimate of `waiting`, and asks again with
// the true figure if the answer is yes. So a policy that returns true for some
// `waiting` must do so for every larger one.

#ifndef DROVER_POLICIES_GROWTH_H_
#define DROVER_POLICIES_GROWTH_H_

#include "drover/runtime/internal/base/standard.h"

#include <concepts>
#include <cstdint>

namespace drover {

struct Pressure {
  int threads;
  int64_t waiting;   // Tasks ahead of this one in the queue.
  int64_t capacity;  // The queue's capacity, which may be kUnbounded.
};

template <class P>
concept GrowthPolicy = requires(const P& policy, const Pressure& pressure) {
  { policy.ShouldGrow(pressure) } -> std::same_as<bool>;
};

// Favours throughput: the pool grows only once its queue is full.
struct QueueFirst {
  bool ShouldGrow(const Pressure& /*pressure*/) const { return false; }
};

// Favours latency: tasks wait only once the pool has max_threads.
struct GrowFirst {
  bool ShouldGrow(const Pressure& /*pressure*/) const { return true; }
};

}  // namespace drover

#endif  // DROVER_POLICIES_GROWTH_H_
