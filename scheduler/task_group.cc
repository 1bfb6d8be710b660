#include "drover/scheduler/task_group.h"

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/scheduler/internal/parallel/group.h"
#include "drover/scheduler/timers.h"

namespace drover {

using internal::Group;

TaskGroup::TaskGroup(const Executor& executor, TaskGroupOptions options)
    : group_(internal::Ref<Group>::Adopt(
          new Group(executor, options, Group::Role::kTaskGroup))),
      on_stop_(std::move(options.stop), OnStop{this}) {}

TaskGroup::~TaskGroup() { group_->Close(); }

absl::Status TaskGroup::Wait() {
  if (group_->TryFinishForks()) return absl::OkStatus();
  std::vector<internal::Outcome> outcome = group_->Wait();
  for (size_t i = 1; i < outcome.size(); ++i) outcome[i].ReportUnread();
  return outcome.empty() ? absl::OkStatus() : std::move(outcome[0].status);
}

std::vector<absl::Status> TaskGroup::WaitForAllErrors() {
  std::vector<absl::Status> errors;
  if (group_->TryFinishForks()) return errors;
  for (internal::Outcome& error : group_->Wait()) {
    errors.push_back(std::move(error.status));
  }
  return errors;
}

Future<void> TaskGroup::WhenDone() { return group_->WhenDone(); }

void TaskGroup::Cancel() { group_->CancelTasks(); }

void TaskGroup::CancelAfter(const Timers& timers, absl::Duration timeout) {
  group_->SetDeadline(TakeCore(timers.Schedule(timeout, [] {})));
}

void TaskGroup::CancelAt(const Timers& timers, absl::Time deadline) {
  group_->SetDeadline(TakeCore(timers.ScheduleAt(deadline, [] {})));
}

bool TaskGroup::cancelled() const { return group_->cancelled(); }

void TaskGroup::Add(internal::GroupTask& task) { group_->AddPlain(task); }

void TaskGroup::Add(internal::GroupTask& task, TaskOptions& options) {
  group_->Add(task, &options).IgnoreError();  // Wait gets a refusal.
}

}  // namespace drover
