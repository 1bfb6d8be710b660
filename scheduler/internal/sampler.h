// Picks the tasks of one backlog that are timed.
//
// Reading the clock costs about as much as all the rest of a submission. So
// when tasks come quickly only one in up to a thousand is timed, and stands for
// those since the last. When they come slowly, all are.
//
// A task has no room for a time, only for a small tag, which names a slot here.
// Samples get rarer as the slots fill, so those last for a queue of any length.
//
// Producers share the counts without ordering. A lost update only moves a
// sample.

#ifndef DROVER_SCHEDULER_INTERNAL_SAMPLER_H_
#define DROVER_SCHEDULER_INTERNAL_SAMPLER_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/task.h"

namespace drover::internal {

struct Sample {
  Nanos enqueued = 0;
  int64_t weight = 0;  // Zero if the task is no sample.
};

class Sampler {
 public:
  // For each task, before it is pushed.
  void Consider(Task& task) {
    const int32_t left = left_.load(std::memory_order_relaxed) - 1;
    left_.store(left, std::memory_order_relaxed);
    if (left <= 0) [[unlikely]] {
      Stamp(task);
    }
  }

  // For each task that leaves the backlog, or fails to get in.
  Sample Take(Task& task) {
    return TaskAccess::TagOf(task) == 0 ? Sample() : TakeTagged(task);
  }

  // After a lull, the old rate says nothing about the new.
  void Restart() {
    if (period_.load(std::memory_order_relaxed) == 1) return;
    period_.store(1, std::memory_order_relaxed);
    left_.store(1, std::memory_order_relaxed);
  }

 private:
  struct Slot {
    Atomic<Nanos> enqueued{0};  // Zero while it is free.
    int64_t weight = 0;
  };

  void Stamp(Task& task);
  Sample TakeTagged(Task& task);

  alignas(kFalseSharingRange) Atomic<int32_t> left_{1};
  Atomic<int32_t> period_{1};
  Atomic<Nanos> last_{0};
  Atomic<uint32_t> stamped_{0};
  alignas(kFalseSharingRange) Atomic<uint32_t> taken_{0};
  std::array<Slot, TaskAccess::kMaxTag> slots_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_SAMPLER_H_
