// The state of a TaskGroup.
//
// A group is a future whose dependencies are its tasks, and which is ready once
// the TaskGroup is destroyed. A group that is made by a group's task is a
// dependency of that task. So a waiter finds the tasks of its own group and of
// those below it, and stays busy while running only descendants.
//
// Spawning a task and ending one take no lock, unless the task fails or the
// group has a max_in_flight.
//
// Invariant: a task that is spawned while the group is cancelled never starts.
// Spawn registers the task and then reads `cancelled_`, and cancelling sets the
// flag and then reads the registry, so at least one of them drops the task.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_H_

#include <cstdint>
#include <list>
#include <mutex>
#include <stop_token>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/parallel/group_task.h"
#include "drover/scheduler/internal/parallel/task_registry.h"
#include "drover/scheduler/task_group.h"

namespace drover::internal {

class Group final : public FutureCore, public ListLink<Group> {
 public:
  enum class Role : uint8_t {
    kTaskGroup,
    // Each error is reported at once and cancels nothing, and a cancellation
    // lasts.
    kAsyncScope,
  };

  Group(const Executor& executor, const TaskGroupOptions& options, Role role);
  ~Group() override;

  // Takes both references to a new task. `options` may be null. Returns why the
  // task was refused, if it was.
  absl::Status Add(GroupTask& task, TaskOptions* options);

  // Called when `task` is ready. Records its error and counts it as finished.
  void Finish(GroupTask& task);

  std::vector<Outcome> Wait();  // Returns the errors.
  Future<void> WhenDone();
  void CancelTasks();

  // Has Add refuse every task from now on. It is for an AsyncScope.
  void StopAccepting() { refusing_ = true; }

  // Cancels the group when `timer` is ready, unless it has been waited for by
  // then or has another timer.
  void SetDeadline(const Ref<FutureCore>& timer);

  // Reads `finished_` before `added_`. In the other order, a task that spawned
  // another and ended between the two reads could make the result zero.
  int64_t CountUnfinished() const {
    const int64_t finished = finished_;
    return added_ - finished;
  }

  // Does the work of the TaskGroup's destructor.
  void Close();

  bool cancelled() const { return cancelled_ || stop_.stop_requested(); }

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) override;
  Description Describe() override {
    return {role_ == Role::kTaskGroup ? "a TaskGroup" : "an AsyncScope"};
  }

 private:
  class DeadlineListener;
  class Done;
  class HeldByCoroutine;

  bool CalledByMaker() const;
  bool CalledFromOwnTask() const;
  bool MayWaitForRoom() const;
  void RunTasksUntil(absl::FunctionRef<bool()> done);

  absl::Status Refuse(GroupTask& task);
  absl::Status Launch(GroupTask& task, SubmitMode mode);
  bool HoldBack(GroupTask& task);
  void LaunchHeldTasks();
  void RecordError(Outcome error);
  void CountFinished();

  void OnDeadline(FutureCore& timer);
  void FailForDeadline();

  // Makes the futures of WhenDone ready, unless a task is unfinished.
  void NotifyIfDone();

  // Returns the errors, and readies the group for more tasks. All tasks must
  // have finished. It needs `lock`, and unlocks it.
  std::vector<Outcome> Reset(std::unique_lock<Mutex>& lock);

  ExecutorCore* const executor_;
  const int64_t max_in_flight_;
  const bool collect_errors_;
  const Role role_;
  const std::stop_token stop_;

  // These identify the maker, which is the code that constructed the group.
  const ThreadContext* const maker_thread_ = &this_thread;
  const RunScope* const maker_scope_ = this_thread.running;
  const int64_t maker_step_;
  // The value of std::uncaught_exceptions() when the group was made.
  const int maker_exceptions_;
  Ref<GroupTask> nested_in_;
  // Null unless a coroutine has made a TaskGroup.
  Ref<HeldByCoroutine> held_by_maker_;

  // One of these keeps the executor alive. The parent is preferred, since all
  // workers would contend for the executor's reference count.
  Ref<ExecutorCore> executor_ref_;
  Ref<Group> parent_;

  Atomic<int64_t> added_{0};
  Atomic<int64_t> finished_{0};
  Atomic<bool> cancelled_{false};
  // WhenDone sets this and then counts the tasks. The last task counts itself
  // and then reads this. So at least one of the two finds the group done.
  Atomic<bool> has_done_futures_{false};
  // Whether the deadline has passed, or the scope is draining. Add counts its
  // task and then reads this, and whoever sets this then counts the tasks. So a
  // task is either refused, or is cancelled or waited for.
  Atomic<bool> refusing_{false};
  TaskRegistry tasks_;

  // The deadline's timer. Both are written under `mutex_`.
  Atomic<bool> has_deadline_{false};
  InputSlot timer_;

  Mutex mutex_;
  std::vector<Outcome> errors_;
  // This is set from the deadline until the error is in `errors_`.
  absl::Status deadline_error_;
  std::vector<Done*> done_futures_;  // Each has the producer's reference.
  // `held_` has the tasks that are waiting because of max_in_flight. They are
  // not in `tasks_` yet.
  std::list<GroupTask*> held_;
  int64_t in_flight_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_H_
