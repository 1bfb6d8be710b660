#include "drover/runtime/executor.h"

#include <utility>

#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover {

absl::Status Executor::Post(Task task, const TaskInfo& info) const {
  if (!task) return internal::EmptyTaskError();
  internal::TaskMetadata& metadata = internal::AttachMetadata(task);
  metadata.context = core_->CaptureContext();
  metadata.SetInfo(info);
  return Post(std::move(task));
}

bool Executor::IsCurrent() const {
  return internal::this_thread.executor == core_.get() ||
         internal::RunScope::FindExecutor(core_.get()) != nullptr;
}

internal::ExecutorCore* internal::CoreOf(const Executor& executor) {
  return ExecutorAccess::Core(executor);
}

}  // namespace drover
