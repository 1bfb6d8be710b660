#include "drover/scheduler/internal/parallel/group_task.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/locked_count.h"
#include "drover/scheduler/internal/parallel/group.h"

namespace drover::internal {

// A task that has succeeded, and that nobody else refers to, need never become
// ready.
void GroupTask::Complete() {
  if (status().ok() && nested_count_.IsSurelyZero() && own_branch_ == nullptr &&
      (branch_ != nullptr ? branch_->TryFinishUnshared(*this)
                          : group_->TryFinishUnshared(*this))) {
    return DropRef();
  }
  FutureCore::Complete();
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

GroupBranch::GroupBranch(Group& group) {
  group_ = &group;
  word().Claim();
  LockedCount::Lock unfinished(unfinished_);
  unfinished.value = 1;
}

void GroupBranch::CountFinished(GroupTask* task) {
  {
    LockedCount::Lock unfinished(unfinished_);
    if (task != nullptr) tasks_.Remove(*task);
    if (--unfinished.value > 0) return;
  }
  Publish();
}

bool GroupBranch::TryFinishUnshared(GroupTask& task) {
  LockedCount::Lock unfinished(unfinished_);
  if (!task.word().has_one_reference() || unfinished.value == 1) return false;
  tasks_.Remove(task);
  --unfinished.value;
  return true;
}

bool GroupBranch::ListDependencies(Dependencies& dependencies,
                                   uint64_t& cursor) {
  const LockedCount::Lock unfinished(unfinished_);
  return tasks_.List(dependencies, cursor, kDependencyBatch);
}

void GroupBranch::ListInputsToCancel(Inputs& inputs, CancelMode /*mode*/) {
  Dependencies tasks;
  {
    const LockedCount::Lock unfinished(unfinished_);
    uint64_t cursor = 0;
    tasks_.List(tasks, cursor, SIZE_MAX);
  }
  for (Dependency& task : tasks) inputs.push_back(std::move(task.future));
}

}  // namespace drover::internal
