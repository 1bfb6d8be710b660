#ifndef DROVER_SCHEDULER_INTERNAL_LIST_CORE_H_
#define DROVER_SCHEDULER_INTERNAL_LIST_CORE_H_

#include <cstddef>
#include <deque>
#include <optional>

#include "absl/status/status.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/internal/task_access.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"

namespace drover::internal {

// An executor with no threads: a list of tasks, and the accounts for them.
// Somebody else decides when they run.
class ListCore : public ExecutorCore {
 public:
  PoolStats Stats() const override;
  std::optional<int> WorkerIndex() const final;
  int parallelism() const final { return 1; }
  Nanos RunAwaited(FutureCore& future, FutureWord::Snapshot seen) override;

 protected:
  using ExecutorCore::ExecutorCore;

  // These two need `mutex_`.
  void Push(Task& task);
  Task Pop(size_t index);

  // Runs a task that was popped. Returns false if it had been cancelled or run.
  bool Run(Task& task);

  // Ends a task that was popped and will not run. Returns false if it had a
  // future to tell, or had been cancelled or run.
  bool Fail(Task& task, const Outcome& reason);

  // The end of Submit for a task that is not accepted.
  absl::Status Refuse(Task& task, absl::Status reason, Entry entry);

  mutable Mutex mutex_;
  std::deque<Task> tasks_;
  PoolStats stats_;

 private:
  // Whether there is nothing left to run. Counts it if it was cancelled.
  bool IsOver(const Dequeued& entry);
  void RunClaimed(Task* task, FutureCore* future);

  int running_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_LIST_CORE_H_
