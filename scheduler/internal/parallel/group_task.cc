#include "drover/scheduler/internal/parallel/group_task.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/locked_count.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/parallel/group.h"

namespace drover::internal {

// A task with no options has no context to install and no hook to call, so if
// it succeeds there is nothing to settle.
RunResult GroupTask::Run(ExecutorCore* host, bool counted) {
  if (metadata() != nullptr) return FutureCore::Run(host, counted);
  absl::Status status;
  {
    const RunScope scope(this, host);
    status = Call(host);
    if (status.ok()) [[likely]] {
      DestroyCallable();
      return RunResult::kSucceeded;
    }
  }
  Settle(FailureOfRun(std::move(status), host));
  return RunResult::kFailed;
}

// A task that has succeeded, and that nobody else refers to, need never become
// ready.
DROVER_FLATTEN void GroupTask::Complete() {
  if (status().ok() && TryFinishUnshared()) return DropRef();
  FutureCore::Complete();
}

bool GroupTask::TryFinishUnshared() {
  if (launched_ || own_branch_ != nullptr || !nested_count_.IsSurelyZero())
    return false;
  GroupTaskList::Lock unfinished(branch_ != nullptr ? branch_->unfinished_
                                                    : group_->unfinished_);
  // Only a reader of the list could add a reference, and it needs the lock.
  if (!word().has_one_reference() ||
      (unfinished.value == 1 && (branch_ != nullptr || group_->IsObserved()))) {
    return false;
  }
  unfinished.Finish(this);
  return true;
}

void GroupTask::OnReady(FutureCore& /*self*/) {
  if (!nested_count_.IsSurelyZero()) {
    const LockedCount::Lock count(nested_count_);
    kept_for_nested_ = count.value > 0;
    if (kept_for_nested_) AddRef();
  }
  if (group_ != nullptr) group_->Finish(*this);
}

bool GroupTask::ListDependencies(Dependencies& dependencies,
                                 uint64_t& /*cursor*/) {
  const LockedCount::Lock count(nested_count_);
  for (Group* group = nested_.front(); group; group = group->next_in_list()) {
    dependencies.push_back({Ref<FutureCore>::Share(group)});
  }
  return false;
}

void GroupTask::AddNested(Group& group) {
  {
    LockedCount::Lock count(nested_count_);
    ++count.value;
    nested_.PushBack(group);
  }
  word().NotifyChanged();
}

void GroupTask::RemoveNested(Group& group) {
  bool drop = false;
  {
    LockedCount::Lock count(nested_count_);
    nested_.Remove(group);
    drop = --count.value == 0 && kept_for_nested_;
  }
  if (drop) DropRef();
}

bool GroupTaskList::List(FutureCore::Dependencies& tasks, uint64_t& cursor,
                         size_t limit) {
  const Lock lock(*this);
  GroupTask* task = cursor > 0 ? last_listed_ : nullptr;
  while (task != nullptr && task->sequence_ > cursor) {
    task = task->previous_in_list();
  }
  if (task == nullptr) task = tasks_.front();
  for (; task != nullptr && limit > 0; task = task->next_in_list()) {
    if (task->sequence_ <= cursor) continue;
    tasks.push_back({Ref<FutureCore>::Share(task)});
    cursor = task->sequence_;
    last_listed_ = task;
    --limit;
  }
  return task != nullptr;
}

GroupBranch::GroupBranch(Group& group) : executor_(group.executor_) {
  group_ = &group;
  word().Claim();
  GroupTaskList::Lock unfinished(unfinished_);
  unfinished.value = 1;
}

void GroupBranch::CountFinished(GroupTask* task) {
  const bool last = GroupTaskList::Lock(unfinished_).Finish(task);
  if (last) Publish();
}

bool GroupBranch::ListDependencies(Dependencies& dependencies,
                                   uint64_t& cursor) {
  return unfinished_.List(dependencies, cursor, kDependencyBatch);
}

void GroupBranch::ListInputsToCancel(Inputs& inputs, CancelMode /*mode*/) {
  Dependencies tasks;
  uint64_t cursor = 0;
  unfinished_.List(tasks, cursor, SIZE_MAX);
  for (Dependency& task : tasks) inputs.push_back(std::move(task.future));
}

}  // namespace drover::internal
