#include "drover/runtime/internal/task/task_access.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/future/future_state.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/context.h"
#include "drover/runtime/internal/task/task_metadata.h"

namespace drover::internal {
namespace {

bool CanTakeMetadata(const FutureCore* future) {
  return future != nullptr && future->metadata() == nullptr &&
         !future->has_reader();
}

// A carrier and its metadata in one block, which is quicker both to allocate
// and to pass to another core.
class TaskCarrierWithMetadata final : public TaskCarrier {
 public:
  explicit TaskCarrierWithMetadata(Task&& task) : TaskCarrier(std::move(task)) {
    set_metadata(MetadataPtr(&embedded_));
  }
  DROVER_FLATTEN ~TaskCarrierWithMetadata() override { set_metadata(nullptr); }

 private:
  TaskMetadata embedded_;
};

}  // namespace

RunResult TaskCarrier::Run(ExecutorCore* host, bool counted) {
  const RunResult result = FutureCore::Run(host, counted);
  return succeeded_ ? result : RunResult::kFailed;
}

// A carrier that nobody else refers to need never become ready.
void TaskCarrier::Complete() {
  status().ok() && word().has_one_reference() ? DropRef() : Publish();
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

bool IsRemovable(const Task& entry) {
  return !TaskAccess::IsPosted(entry) && !IsResumption(entry);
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
  if (metadata != nullptr && !metadata->accepted) metadata->refused = true;
  // The submitter of a task that has no reader gets the refusal as a status.
  const bool heard =
      future == nullptr || !future->has_reader() || absl::IsCancelled(reason);
  DropTask(task, {reason, heard ? Ref<ErrorSink>() : SinkFor(host, metadata)});
}

TaskMetadata& AttachMetadata(Task& task) {
  FutureCore* future = TaskAccess::FutureOf(task);
  if (CanTakeMetadata(future)) {
    future->set_metadata(MetadataPtr(new TaskMetadata));
  } else {
    future = (new TaskCarrierWithMetadata(std::move(task)))->DropReader();
    TaskAccess::SetFuture(task, future);
  }
  return *future->metadata();
}

void EnsureMetadata(Task& task, const ExecutorCore& executor) {
  const FutureCore* const future = TaskAccess::FutureOf(task);
  if (future != nullptr && !CanTakeMetadata(future)) return;
  // The hook may throw, and must then leave `task` as it was.
  Context context = executor.CaptureContext();
  AttachMetadata(task).context = std::move(context);
}

bool HandBackFilter::Takes(const Task& entry) {
  FutureCore* const future = TaskAccess::FutureOf(entry);
  if (future == nullptr) return IsRemovable(entry);
  if (!future->has_inner_tasks()) {
    return IsRemovable(entry) && (halting_ || future->can_be_handed_back());
  }
  outer_tasks_.push_back(Ref<FutureCore>::Share(future));
  return false;
}

void HandBackFilter::HandBackInnerTasks(std::vector<Task>& tasks) const {
  for (const Ref<FutureCore>& outer : outer_tasks_) {
    outer->HandBackInnerTasks(tasks);
  }
}

std::optional<bool> DequeueUnclaimed(Task& entry, const ExecutorCore* home,
                                     bool plain_takes_room) {
  FutureCore* const future = TaskAccess::FutureOf(entry);
  if (future == nullptr) return plain_takes_room;
  if (!IsResumption(entry)) {
    const auto before = future->word().Dequeue(home, /*claim=*/false);
    if (before.queued()) return before.takes_room();
  }
  DropStaleEntry(entry);
  return std::nullopt;
}

bool HandBack(Task& task, std::vector<Task>& tasks) {
  if (FutureCore* const future = TaskAccess::FutureOf(task)) {
    if (!future->can_be_handed_back() || future->word().Load().claimed()) {
      task = Task();
      return false;
    }
    if (future->metadata() != nullptr) future->metadata()->accepted = true;
    future->word().MarkHandedBack();
  }
  tasks.push_back(std::move(task));
  return true;
}

DROVER_FLATTEN absl::Status ExecuteWithOptions(ExecutorCore& executor,
                                               Task& task,
                                               TaskOptions&& options) {
  if (!task) return EmptyTaskError();
  TaskMetadata& metadata = AttachMetadata(task);
  if (executor.hooks() != nullptr) metadata.context = executor.CaptureContext();
  metadata.SetOptions(std::move(options), executor);
  metadata.StartTimeout(executor);
  return executor.Submit(task, SubmitMode::kExecute);
}

absl::Status PostTo(ExecutorCore& executor, Task& task) {
  if (!task) return EmptyTaskError();
  // The mark comes last, since adding metadata may replace the task.
  if (executor.needs_metadata()) EnsureMetadata(task, executor);
  TaskAccess::MarkPosted(task);
  return executor.Submit(task, SubmitMode::kPost);
}

absl::Status EmptyTaskError() {
  return absl::InvalidArgumentError(
      "the Task is empty: it was already run or moved from");
}

}  // namespace drover::internal
