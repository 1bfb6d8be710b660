#include "drover/runtime/executor.h"

#include <utility>

#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/task_access.h"

namespace drover {

absl::Status Executor::Execute(Task task, TaskOptions options) const {
  if (!task) return internal::EmptyTaskError();
  return Execute(internal::Enclosed(std::move(task),
                                    core_->NewEnvelope(std::move(options))));
}

internal::ExecutorCore* internal::CoreOf(const Executor& executor) {
  return executor.core_.get();
}

}  // namespace drover
