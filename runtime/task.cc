#include "drover/runtime/task.h"

#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/console.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"

namespace drover {

using internal::ExecutorCore;
using internal::FutureCore;
using internal::RunResult;
using internal::RunScope;

constinit const Task::Ops Task::kFutureOps = {
    .run =
        [](void* storage, ExecutorCore* host) {
          FutureCore* const future = Stored<FutureCore*>(storage);
          if (!future->word().Claim()) {  // The task was cancelled.
            future->DropRef();
            return true;
          }
          if (future->Expired(host)) {
            future->Fail({internal::ExpiredError()});
            return true;
          }
          const RunResult result = future->Run(host, /*counted=*/false);
          future->Complete();
          return result != RunResult::kFailed;
        },
    .relocate = nullptr,
    .destroy =
        [](void* storage) {
          Stored<FutureCore*>(storage)->Drop(
              {internal::CancelledBeforeStart()});
        },
    .info =
        [](const void* storage) {
          const internal::TaskMetadata* const metadata =
              Stored<FutureCore*>(const_cast<void*>(storage))->metadata();
          return metadata != nullptr ? metadata->info() : TaskInfo();
        },
    .has_future = true,
};

TaskInfo Task::info() const {
  return *this && ops().info != nullptr ? ops().info(storage_) : TaskInfo();
}

void Task::operator()() {
  if (ops_ == 0) {
    internal::Die("ran an empty Task: it was already run or moved from");
  }
  Task task = std::move(*this);  // The callable may destroy or reuse `*this`.
  const RunScope scope(nullptr, RunScope::CurrentExecutor());
  internal::TaskAccess::Run(task, nullptr);
}

void Task::ReportFailure(ExecutorCore* host, const absl::Status& error) {
  if (!internal::AnswersShutdown(host, error)) {
    internal::SinkFor(host, RunScope::CurrentMetadata())->Report(error);
  }
}

}  // namespace drover
