#include "drover/runtime/executor.h"

#include <utility>

#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/task_access.h"

namespace drover {

absl::Status Executor::Execute(Task task, TaskOptions options) const {
  if (!task) return internal::EmptyTaskError();
  internal::AttachMetadata(task, core_->NewMetadata(std::move(options)));
  return Execute(std::move(task));
}

internal::ExecutorCore* internal::CoreOf(const Executor& executor) {
  return executor.core_.get();
}

}  // namespace drover
