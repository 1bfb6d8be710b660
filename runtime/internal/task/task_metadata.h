#ifndef DROVER_RUNTIME_INTERNAL_TASK_TASK_METADATA_H_
#define DROVER_RUNTIME_INTERNAL_TASK_TASK_METADATA_H_

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/task/context.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/task_info.h"
#include "drover/runtime/task_options.h"

namespace drover::internal {

// What travels with a task besides its callable. Only a task that has options,
// or whose pool needs something for each task, has any. The task's future owns
// it, so such a task is given a future if it has none.
struct TaskMetadata : Recycled {
  TaskInfo info() const {
    return {options.name, options.deadline, options.priority, options.tag};
  }

  // Takes from `parent` what a job keeps across its suspensions. The deadline
  // is only for policies to see, since a job that has started never expires.
  void InheritFrom(const TaskMetadata& parent);

  // Sets what info() gives, and no deadline to expire by.
  void SetInfo(const TaskInfo& info);

  // Starts options.timeout, if that has not been done. The task counts as
  // submitted at `time`, which is on the clock of `executor`.
  void StartTimeout(const ExecutorCore& executor, Nanos time);
  bool has_timeout() const {
    return options.timeout != absl::InfiniteDuration();
  }

  // The task is ending with `outcome`. Calls on_drop if that is due, and lets
  // go of the user's objects.
  void Close(const absl::Status& outcome) {
    if (options.on_drop) ReleaseOnDrop(outcome);
    context.value.reset();
  }

  TaskOptions options;
  Nanos deadline = kNever;     // When it expires, on its executor's clock.
  Ref<ExecutorCore> reporter;  // For what on_drop throws, if there is one.
  Context context;

  Nanos sheddable_since = kNever;
  bool continues = false;  // It carries on earlier work, and is never shed.
  // Whether the user already takes the task for accepted. If so, a refusal has
  // to be told through on_drop.
  bool accepted = false;
  bool refused = false;  // Its submitter has been told of a refusal.
  bool started = false;

 private:
  void ReleaseOnDrop(const absl::Status& outcome);
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_TASK_METADATA_H_
