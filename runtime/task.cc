#include "drover/runtime/task.h"

#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/console.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"

namespace drover {

using internal::ExecutorCore;
using internal::FutureCore;

constinit const Task::Ops Task::kFutureOps = {
    .run =
        [](void* storage, ExecutorCore* host) {
          FutureCore* const future = Stored<FutureCore*>(storage);
          if (!future->word().Claim()) {  // Cancelled.
            future->DropRef();
            return true;
          }
          const bool succeeded = future->Run(host);
          future->Complete();
          return succeeded;
        },
    .relocate = nullptr,
    .destroy =
        [](void* storage) {
          Stored<FutureCore*>(storage)->Drop(internal::CancelledBeforeStart());
        },
    .has_future = true,
};

void internal::DropTask(Task& task, const absl::Status& reason,
                        IfUnread if_unread, ExecutorCore* host) {
  if (FutureCore* const future = TaskAccess::TakeFuture(task)) {
    future->Drop(reason, if_unread, host);
  } else {
    task = Task();
  }
}

absl::Status internal::EmptyTaskError() {
  return absl::InvalidArgumentError(
      "the Task is empty: it was already run or moved from");
}

void Task::operator()() {
  if (ops_ == nullptr) {
    internal::Die("ran an empty Task: it was already run or moved from");
  }
  Task task = std::move(*this);  // The callable may destroy or reuse `*this`.
  internal::TaskAccess::Run(task, nullptr);
}

void Task::ReportFailure(ExecutorCore* host, const absl::Status& error) {
  if (!internal::AnswersShutdown(host, error)) {
    internal::ReportError(host, error);
  }
}

}  // namespace drover
