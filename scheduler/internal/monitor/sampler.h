// Picks the tasks of one run queue that are timed.
//
// Reading the clock costs about as much as all the rest of a submission. So
// when tasks come quickly they are taken in stretches of up to a thousand, and
// one at random stands for each stretch. That is fair to the end of a burst,
// wherever it falls. When tasks come slowly, all are timed.
//
// A task has no room for a time, only for a small tag, which names a slot here.
// Samples get rarer as the slots fill, so those last for a queue of millions.
//
// Producers share the counts without ordering. A lost update only moves a
// sample.

#ifndef DROVER_SCHEDULER_INTERNAL_MONITOR_SAMPLER_H_
#define DROVER_SCHEDULER_INTERNAL_MONITOR_SAMPLER_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/task_access.h"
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

  // For each task that leaves the run queue, or fails to get in.
  Sample Take(Task& task) {
    return TaskAccess::TagOf(task) == 0 ? Sample() : TakeTagged(task);
  }

  // Instead of Consider, for a task that has come from another run queue.
  void Carry(Task& task, Sample sample);

  // After a lull, the old rate says nothing about the new.
  void Restart() {
    for (Atomic<int32_t>* count : {&period_, &gap_, &left_}) {
      if (count->load(std::memory_order_relaxed) != 1)
        count->store(1, std::memory_order_relaxed);
    }
    if (rest_.load(std::memory_order_relaxed) != 0)
      rest_.store(0, std::memory_order_relaxed);
  }

  // When the oldest sample that is still in the run queue was enqueued; kNever
  // if there is none.
  Nanos OldestSample() const;

  // When the latest sample was enqueued, even if it has left; zero before any.
  Nanos latest_sample() const { return last_.load(std::memory_order_relaxed); }

 private:
  struct Slot {
    Atomic<Nanos> enqueued{0};  // Zero while it is free.
    int64_t weight = 0;
  };

  void Stamp(Task& task);
  Sample TakeTagged(Task& task);

  // Until the next sample.
  alignas(kFalseSharingRange) Atomic<int32_t> left_{1};
  Atomic<int32_t> gap_{1};  // From the last sample to the next.
  // The length of the next sample's stretch, and how much of it comes after.
  Atomic<int32_t> period_{1};
  Atomic<int32_t> rest_{0};
  Atomic<Nanos> last_{0};
  Atomic<uint32_t> stamped_{0};
  alignas(kFalseSharingRange) Atomic<uint32_t> taken_{0};
  std::array<Slot, TaskAccess::kMaxTag> slots_;
};

// Estimates how long the oldest task in a pool's run queues has waited.
//
// The oldest sample usually tells. But the tasks that follow a burst can all be
// passed over by the sampler, and a queue that is stuck with only those must
// still show. They came after the latest sample, so its time stands in for
// theirs, and each look narrows the next one down. Thread-safe.
class OldestWaitEstimator {
 public:
  struct Look {
    bool any_waiting = false;
    Nanos oldest_sample = kNever;
    Nanos latest_sample = 0;
    int64_t steps = 0;  // Changes whenever a worker looks for its next task.
  };

  Nanos Estimate(const Look& look, Nanos now);

 private:
  Mutex mutex_;
  Nanos last_seen_empty_ = 0;

  // These are from the previous look.
  Nanos looked_at_ = 0;
  int64_t steps_ = 0;
  Nanos enqueued_ = kNever;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_SAMPLER_H_
