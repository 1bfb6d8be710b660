#include "drover/scheduler/internal/group.h"

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/console.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/internal/task_access.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/worker.h"

namespace drover::internal {

namespace {

int64_t CurrentStep() {
  return this_worker != nullptr ? this_worker->steps.value() : 0;
}

}  // namespace

void GroupTask::OnUnread() { group_->Finish(*this, TakeOutcome()); }

Group::Group(const Executor& executor, const TaskGroupOptions& options)
    : executor_(CoreOf(executor)),
      max_in_flight_(options.max_in_flight),
      collect_errors_(options.collect_errors),
      stop_(options.stop),
      maker_step_(CurrentStep()) {
  if (max_in_flight_ < 1) {
    Die(absl::StrCat("a TaskGroup's max_in_flight (", max_in_flight_,
                     ") must be at least 1"));
  }
  GroupTask* const maker = maker_scope_ != nullptr
                               ? maker_scope_->future()->as_group_task()
                               : nullptr;
  if (maker == nullptr || maker->group_->executor_ != executor_) {
    executor_ref_ = Ref<ExecutorCore>::Share(executor_);
  }
  if (maker == nullptr) return;
  parent_ = Ref<Group>::Share(maker->group_);
  const MutexLock lock(parent_->mutex_);
  nested_in_ = maker;
  parent_->nested_.PushBack(*this);
}

void Group::Add(GroupTask& task) {
  // Once the task is launched, its end may be the TaskGroup's.
  const auto keep_alive = Ref<Group>::Share(this);
  task.group_ = this;
  task.Enclose(executor_->NewEnvelope());
  task.word().MarkAbandoned();
  if (max_in_flight_ != kUnbounded && MayWaitForRoom()) {
    HelpUntil([this] { return unfinished_ < max_in_flight_ || cancelled(); });
  }

  std::unique_lock lock(mutex_);
  const bool doomed = cancelled();
  unfinished_.store(unfinished_.load(std::memory_order_relaxed) + 1,
                    std::memory_order_relaxed);
  task.held_ = !doomed && (in_flight_ >= max_in_flight_ || !held_.empty());
  if (task.held_) return held_.PushBack(task);
  launched_.PushBack(task);
  ++in_flight_;
  lock.unlock();
  if (doomed) return task.Drop(CancelledBeforeStart());
  Launch(task, Entry::kExecute);
}

void Group::Launch(GroupTask& task, Entry entry) {
  Task wrapped = TaskAccess::ForFuture(&task);
  executor_->Submit(wrapped, entry).IgnoreError();  // Finish gets it.
  for (Group* group = this; group != nullptr; group = group->parent_.get()) {
    group->changed_.NotifyAll();
  }
}

void Group::Finish(GroupTask& task, Outcome error) {
  const auto keep_alive = Ref<Group>::Share(this);
  std::unique_lock lock(mutex_);
  if (!error.status.ok() && !(cancelled() && absl::IsCancelled(error.status))) {
    // Before the task counts as finished, so that this cannot cancel tasks that
    // are spawned after Wait has returned.
    const bool keep = collect_errors_ || errors_.empty();
    if (keep) errors_.push_back(std::exchange(error, {}));
    lock.unlock();
    error.ReportUnread();
    if (keep && !collect_errors_) Cancel();
    lock.lock();
  }

  const bool held = std::exchange(task.held_, false);
  (held ? held_ : launched_).Remove(task);
  if (!held) --in_flight_;
  for (Group* next = nested_.front(); next != nullptr;) {
    Group& nested = *std::exchange(next, next->next_in_list());
    if (nested.nested_in_ != &task) continue;
    nested.nested_in_ = nullptr;
    nested_.Remove(nested);
  }
  const bool of_interest = --unfinished_ == 0 || max_in_flight_ != kUnbounded;
  LaunchHeld(lock);
  lock.unlock();
  if (of_interest) changed_.NotifyAll();
  if (held) task.DropRef();  // The producer's, which no Task took.
  task.DropRef();
}

// In a loop and not by recursion, as a launch may finish its task at once.
void Group::LaunchHeld(std::unique_lock<Mutex>& lock) {
  static constinit thread_local const Group* launching = nullptr;
  if (held_.empty() || launching == this) return;
  const Group* const outer = std::exchange(launching, this);
  while (!held_.empty() && in_flight_ < max_in_flight_ && !cancelled_) {
    GroupTask& task = *held_.front();
    held_.Remove(task);
    task.held_ = false;
    launched_.PushBack(task);
    ++in_flight_;
    lock.unlock();
    Launch(task, Entry::kContinuation);
    lock.lock();
  }
  launching = outer;
}

void Group::Cancel() {
  const auto keep_alive = Ref<Group>::Share(this);
  std::vector<Ref<FutureCore>> tasks;
  {
    const MutexLock lock(mutex_);
    if (cancelled_.exchange(true)) return;
    for (GroupTask* task : {held_.front(), launched_.front()}) {
      for (; task != nullptr; task = task->next_in_list()) {
        tasks.push_back(Ref<FutureCore>::Share(task));
      }
    }
  }
  changed_.NotifyAll();
  // Latest first, so that no running task ends and makes way for a waiting one.
  for (; !tasks.empty(); tasks.pop_back()) tasks.back()->Cancel();
}

std::vector<Outcome> Group::Wait() {
  if (CalledFromOwnTask()) {
    return {{absl::FailedPreconditionError(
                 "Wait() would wait for the task that is calling it"),
             IfUnread::kReport}};
  }
  std::unique_lock lock(mutex_, std::defer_lock);
  do {  // Again if another thread has spawned meanwhile.
    if (lock) lock.unlock();
    HelpUntil([this] { return unfinished_ == 0; });
    lock.lock();
  } while (unfinished_ != 0);

  if (errors_.empty() && cancelled()) {
    errors_.push_back(
        {absl::CancelledError("the group was cancelled"), IfUnread::kIgnore});
  }
  cancelled_.store(false, std::memory_order_relaxed);
  return std::exchange(errors_, {});
}

void Group::Close() {
  if (CalledFromOwnTask()) Die("a TaskGroup was destroyed by its own task");
  for (const Outcome& error : Wait()) error.ReportUnread();
  if (!parent_) return;
  const MutexLock lock(parent_->mutex_);
  if (nested_in_ != nullptr) parent_->nested_.Remove(*this);
}

bool Group::CalledFromOwnTask() const {
  for (const RunScope* scope = this_thread.running; scope != nullptr;
       scope = scope->outer()) {
    const GroupTask* const task = scope->future()->as_group_task();
    if (task != nullptr && task->group_ == this) return true;
  }
  return false;
}

bool Group::MayWaitForRoom() const {
  if (this_thread.executor == nullptr && this_thread.running == nullptr) {
    return true;
  }
  return &this_thread == maker_thread_ && this_thread.running == maker_scope_ &&
         CurrentStep() == maker_step_ && !CalledFromOwnTask();
}

void Group::HelpUntil(absl::FunctionRef<bool()> done) {
  const WaitScope scope;
  const bool can_help = this_thread.executor != nullptr;
  Ref<FutureCore> runnable;
  const auto stirred = [&] {
    if (done()) return true;
    if (can_help) runnable = FindRunnable();
    return static_cast<bool>(runnable);
  };
  while (!done()) {
    if (!stirred()) {
      // Spin on the event, so as to leave the locks to those who are working.
      const EventCount::Ticket ticket = changed_.Prepare();
      if (!stirred()) SpinThenWait(changed_, ticket, kNever);
    }
    if (runnable) std::exchange(runnable, {})->RunIfQueuedHere();
  }
}

// Breadth first, since tasks near the top are likely to be the largest.
Ref<FutureCore> Group::FindRunnable() {
  std::vector<Ref<Group>> nested;
  Ref<FutureCore> found = FindRunnableOrNested(nested);
  for (size_t i = 0; !found && i < nested.size(); ++i) {
    found = nested[i]->FindRunnableOrNested(nested);
  }
  return found;
}

Ref<FutureCore> Group::FindRunnableOrNested(std::vector<Ref<Group>>& nested) {
  const MutexLock lock(mutex_);
  if (this_thread.Own(executor_) != nullptr) {
    for (GroupTask* task = launched_.front(); task;
         task = task->next_in_list()) {
      if (task->IsQueuedHere()) return Ref<FutureCore>::Share(task);
    }
  }
  for (Group* group = nested_.front(); group; group = group->next_in_list()) {
    nested.push_back(Ref<Group>::Share(group));
  }
  return {};
}

}  // namespace drover::internal
