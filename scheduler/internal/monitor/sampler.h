// Picks the tasks of one run queue that are timed.
//
// Reading the clock costs about as much as all the rest of a submission. So
// when tasks come quickly they are taken in stretches of up to a thousand, and
// one at random stands for each stretch. The random choice keeps the tasks at
// the end of a burst from being over- or under-represented. When tasks come
// slowly, all are timed.
//
// A Task has no room for a timestamp, only for a small tag, which is the number
// of a slot in the Sampler. Samples get rarer as the slots fill, so the slots
// suffice for a queue of millions of tasks.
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
  // How many tasks the sample stands for. Zero if the task is not a sample.
  int64_t weight = 0;
};

class Sampler {
 public:
  // Called for each task before it is pushed. Returns its tag, which is zero
  // unless the task is a sample.
  uint32_t NextTag() {
    const int32_t left = left_.load(std::memory_order_relaxed) - 1;
    left_.store(left, std::memory_order_relaxed);
    return left > 0 ? 0 : Stamp();
  }

  // Called for each task that leaves the run queue, or fails to get in. Returns
  // the task's sample, if it has one, and frees its slot.
  Sample Take(uint32_t tag) { return tag == 0 ? Sample() : TakeTagged(tag); }

  // The same two for a Task, which carries its own tag.
  void Consider(Task& task) {
    if (const uint32_t tag = NextTag(); tag != 0) [[unlikely]] {
      TaskAccess::SetTag(task, tag);
    }
  }
  Sample Take(Task& task) {
    const uint32_t tag = TaskAccess::TagOf(task);
    if (tag != 0) TaskAccess::SetTag(task, 0);
    return Take(tag);
  }

  // Takes the place of Consider for a task that comes from another run queue,
  // so that it keeps the `sample` that it had there.
  void Carry(Task& task, Sample sample) {
    if (sample.weight != 0) TaskAccess::SetTag(task, Store(sample));
  }

  // Makes the next task a sample. It is called after a lull, when the earlier
  // rate of tasks says nothing about the new one.
  void Restart() {
    for (Atomic<int32_t>* count : {&period_, &gap_, &left_}) {
      if (count->load(std::memory_order_relaxed) != 1) {
        count->store(1, std::memory_order_relaxed);
      }
    }
    if (rest_.load(std::memory_order_relaxed) != 0) {
      rest_.store(0, std::memory_order_relaxed);
    }
  }

  // When the oldest sample that is still in the run queue was enqueued; kNever
  // if there is none.
  Nanos OldestSample() const;

  // When the latest sample was enqueued, even if it has left; zero before any.
  Nanos latest_sample() const { return last_.load(std::memory_order_relaxed); }

 private:
  // These two return a tag, or zero if no slot is free.
  uint32_t Stamp();
  uint32_t Store(Sample sample);

  Sample TakeTagged(uint32_t tag);

  // The number of tasks until the next sample.
  alignas(kFalseSharingRange) Atomic<int32_t> left_{1};
  Atomic<int32_t> gap_{1};  // Tasks from the last sample to the next.
  // The length of the next sample's stretch, and how many of its tasks come
  // after the sample.
  Atomic<int32_t> period_{1};
  Atomic<int32_t> rest_{0};
  Atomic<Nanos> last_{0};
  Atomic<uint32_t> stamped_{0};
  alignas(kFalseSharingRange) Atomic<uint32_t> taken_{0};
  // A slot for each tag. Its time is zero while it is free.
  std::array<Atomic<Nanos>, TaskAccess::kMaxTag> enqueued_ = {};
  std::array<int32_t, TaskAccess::kMaxTag> weights_ = {};
};

// Estimates how long the oldest task in a pool's run queues has waited.
//
// The oldest sample usually gives the answer. But the sampler may skip all the
// tasks that follow a burst, and a queue that is stuck with only such tasks
// must still show a wait. They were queued after the latest sample, so its time
// is used for theirs, and each call of Estimate tightens the bound for the
// next. Thread-safe.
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

  // These are from the previous call of Estimate.
  Nanos looked_at_ = 0;
  int64_t steps_ = 0;
  Nanos enqueued_ = kNever;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_SAMPLER_H_
