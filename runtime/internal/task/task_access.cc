#include "drover/runtime/internal/task/task_access.h"

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/future/future_state.h"
#include "drover/runtime/internal/task/task_metadata.h"

namespace drover::internal {
namespace {

bool CanTakeMetadata(const FutureCore* future) {
  return future != nullptr && future->metadata() == nullptr &&
         !future->has_reader();
}

}  // namespace

RunResult TaskCarrier::Run(ExecutorCore* host, bool counted) {
  const RunResult result = FutureCore::Run(host, counted);
  return succeeded_ ? result : RunResult::kFailed;
}

// The task reports its own error, so the future has none.
absl::Status TaskCarrier::Call(ExecutorCore* host) {
  succeeded_ = TaskAccess::Run(task_, host);
  return absl::OkStatus();
}

bool IsResumption(const Task& entry) {
  FutureCore* const future = TaskAccess::FutureOf(entry);
  return future != nullptr && future->word().Load().resumable();
}

bool IsEvictable(const Task& entry) {
  const FutureCore* const future = TaskAccess::FutureOf(entry);
  return future == nullptr ||
         (future->can_be_evicted() && !IsResumption(entry));
}

bool IsStale(const Task& entry, const ExecutorCore* home) {
  FutureCore* const future = TaskAccess::FutureOf(entry);
  return future != nullptr && !future->IsQueuedOn(home);
}

void DropTask(Task& task, Outcome reason) {
  if (FutureCore* const future = TaskAccess::TakeFuture(task)) {
    future->Drop(std::move(reason));
  } else {
    task = Task();
  }
}

void DropRefused(Task& task, const absl::Status& reason, ExecutorCore* host) {
  const FutureCore* const future = TaskAccess::FutureOf(task);
  TaskMetadata* const metadata = TaskAccess::MetadataOf(task);
  if (metadata != nullptr && !metadata->handed_back) metadata->refused = true;
  // A task that nobody has a future for is refused to its submitter's face.
  const bool heard =
      future == nullptr || !future->has_reader() || absl::IsCancelled(reason);
  DropTask(task, {reason, heard ? Ref<ErrorSink>() : SinkFor(host, metadata)});
}

void AttachMetadata(Task& task, MetadataPtr metadata) {
  if (!CanTakeMetadata(TaskAccess::FutureOf(task))) {
    task =
        TaskAccess::ForFuture((new TaskCarrier(std::move(task)))->DropReader());
  }
  TaskAccess::FutureOf(task)->set_metadata(std::move(metadata));
}

void EnsureMetadata(Task& task, const ExecutorCore& executor) {
  const FutureCore* const future = TaskAccess::FutureOf(task);
  if (future == nullptr || CanTakeMetadata(future)) {
    AttachMetadata(task, executor.NewMetadata());
  }
}

bool HandBack(Task& task, std::vector<Task>& tasks) {
  if (FutureCore* const future = TaskAccess::FutureOf(task)) {
    if (!future->can_be_handed_back() || future->word().Load().claimed()) {
      future->HandBackInnerTasks(tasks);
      task = Task();
      return false;
    }
    if (future->metadata() != nullptr) future->metadata()->handed_back = true;
    future->word().MarkHandedBack();
  }
  tasks.push_back(std::move(task));
  return true;
}

absl::Status EmptyTaskError() {
  return absl::InvalidArgumentError(
      "the Task is empty: it was already run or moved from");
}

}  // namespace drover::internal
