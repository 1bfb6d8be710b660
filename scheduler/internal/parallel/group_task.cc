#include "drover/scheduler/internal/parallel/group_task.h"

#include <cstddef>
#include <cstdint>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/locked_count.h"
#include "drover/scheduler/internal/parallel/group.h"

namespace drover::internal {

// A task that has succeeded, and that nobody else refers to, need never become
// ready.
void GroupTask::Complete() {
  if (status().ok() && nested_count_.IsSurelyZero() &&
      group_->TryFinishUnshared(*this)) {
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

}  // namespace drover::internal
