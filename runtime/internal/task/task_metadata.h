#ifndef DROVER_RUNTIME_INTERNAL_TASK_TASK_METADATA_H_
#define DROVER_RUNTIME_INTERNAL_TASK_TASK_METADATA_H_

#include "absl/status/status.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/task/context.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/task_options.h"

namespace drover::internal {

// What travels with a task besides its callable. Only a task that has options,
// or whose pool needs something for each task, has any. The task's future owns
// it, so such a task is given a future if it has none.
struct TaskMetadata {
  // The task is ending with `outcome`. Calls on_drop if that is due, and lets
  // go of the user's objects.
  void Close(const absl::Status& outcome);

  TaskOptions options;
  Nanos deadline = kNever;     // From the options.
  Ref<ExecutorCore> reporter;  // For what on_drop throws, if there is one.
  Context context;

  Nanos sheddable_since = kNever;
  bool continues = false;    // Work that has begun, which is never shed.
  bool handed_back = false;  // So its submitter was told that it is accepted.
  bool refused = false;
  bool started = false;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_TASK_METADATA_H_
