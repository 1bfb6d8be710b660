#ifndef DROVER_RUNTIME_INTERNAL_TASK_DEADLINE_INDEX_H_
#define DROVER_RUNTIME_INTERNAL_TASK_DEADLINE_INDEX_H_

#include <cstddef>
#include <vector>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// An executor's queued tasks that have a deadline, so that when it is full it
// can find those that have expired without searching its queue. A task that
// leaves the queue is not removed at once, but by later calls. Thread-safe.
class DeadlineIndex {
 public:
  explicit DeadlineIndex(const ExecutorCore& home) : home_(home) {}

  // Adds `task`, which must already be marked as queued. Returns whether its
  // deadline is now the earliest.
  bool Add(FutureCore& task, Nanos deadline);

  // No task expires before this. Sequentially consistent.
  Nanos earliest() const { return earliest_; }

  // Removes a task whose deadline is not after `now`, or returns null. The task
  // may have left the queue.
  Ref<FutureCore> PopExpired(Nanos now);

 private:
  struct Entry {
    Nanos deadline;
    Ref<FutureCore> task;
  };

  void PublishEarliest();  // Needs `mutex_`.

  const ExecutorCore& home_;
  Atomic<Nanos> earliest_{kNever};

  Mutex mutex_;
  std::vector<Entry> heap_;
  // At this size, Add drops the tasks that have left the queue.
  size_t prune_at_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_DEADLINE_INDEX_H_
