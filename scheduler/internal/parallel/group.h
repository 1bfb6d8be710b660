// The state of a TaskGroup.
//
// A group is a future whose dependencies are its tasks, and which is ready once
// the TaskGroup is destroyed. A group that is made by a group's task is a
// dependency of that task. So a waiter finds the tasks of its own group and of
// those below it, and stays busy while running only descendants.
//
// Spawning a task and ending one each take one spin lock: that of
// `unfinished_`, or of a GroupBranch (see ForkCount). Only errors, cancelling,
// deadlines, WhenDone and max_in_flight need `mutex_`.
//
// Invariant: a task that is spawned while the group is cancelled never starts.
// Spawn lists the task and then reads `cancelled_`, and cancelling sets the
// flag and then reads the list, so at least one of them drops the task.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_H_

#include <cstddef>
#include <cstdint>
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
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_ref.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/parallel/group_task.h"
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

  DROVER_FLATTEN ~Group() override = default;

  // Takes the reference to a new task. `options` may be null. Returns why the
  // task was refused, if it was.
  absl::Status Add(GroupTask& task, TaskOptions* options);

  // Like Add with no options, but quicker. Only Wait gets a refusal.
  void AddPlain(GroupTask& task);

  // Called when `task` is ready. Records its error and counts it as finished.
  void Finish(GroupTask& task);

  // Runs the tasks that this thread has forked, which is usually all that there
  // is to a wait. Returns false if Wait must follow.
  bool TryFinishForks();

  std::vector<Outcome> Wait();  // Returns the errors.
  Future<void> WhenDone();
  void CancelTasks();

  // Has Add refuse every task from now on. It is for an AsyncScope.
  void StopAccepting() { refusing_ = true; }

  // Cancels the group when `timer` is ready, unless it has been waited for by
  // then or has another timer.
  void SetDeadline(const Ref<FutureCore>& timer);

  int64_t CountUnfinished() const { return unfinished_.count().Load(); }

  // Does the work of the TaskGroup's destructor.
  void Close();

  bool cancelled() const { return cancelled_ || stop_.stop_requested(); }

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) override;
  void RunForks() override;
  Description Describe() override {
    return {role_ == Role::kTaskGroup ? "a TaskGroup" : "an AsyncScope"};
  }

 private:
  friend class GroupBranch;
  friend class GroupTask;

  class DeadlineListener;
  class Done;
  class HeldByCoroutine;

  bool CalledByMaker() const;
  bool CalledFromOwnTask() const;
  bool MayWaitForRoom() const;
  bool IsForking() const;
  bool MayRunTasks() const;
  void WaitToClose();
  void RunBatch(uint64_t& cursor, absl::FunctionRef<bool()> done);
  void RunTasksUntil(absl::FunctionRef<bool()> done);

  bool TryAddLocally(GroupTask& task);
  GroupBranch* BranchOfCaller();
  GroupBranch* NewBranch();
  void AddMetadata(GroupTask& task, TaskOptions* options);
  absl::Status AddLimited(GroupTask& task);
  absl::Status Refuse(GroupTask& task);
  absl::Status Launch(GroupTask& task, int64_t added, SubmitMode mode);
  bool HoldBack(GroupTask& task);
  void LaunchHeldTasks();
  void RecordError(Outcome error);
  void CountFinished(GroupTask* task);

  // Whether anybody has to be told that the tasks have finished. One who starts
  // to observe later counts the tasks, and so waits for the caller's lock.
  bool IsObserved() {
    return word().Load().watched() || has_done_futures_ || !!held_by_maker_;
  }

  void OnDeadline(FutureCore& timer);
  void FailForDeadline();

  // Whether Wait would return OK at once, and have nothing to reset.
  bool IsPlainlyDone() const {
    return unfinished_.count().IsSurelyZero() && !has_errors_ && !cancelled() &&
           !has_deadline_ && !has_done_futures_;
  }

  // Makes the futures of WhenDone ready, unless a task is unfinished.
  void NotifyIfDone();

  // Returns the errors, and readies the group for more tasks. All tasks must
  // have finished. It needs `lock`, and unlocks it.
  std::vector<Outcome> Reset(std::unique_lock<Mutex>& lock);

  const ExecutorRef executor_;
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
  // Whether the maker is a destructor that a coroutine's cancellation has run.
  const bool made_in_cancelled_frame_ =
      RunScope::InnermostIs(RunScope::Kind::kCancelledFrame);
  GroupTask* const nested_in_;  // The task that made the group, or null.
  // Null unless a coroutine has made a TaskGroup.
  Ref<HeldByCoroutine> held_by_maker_;

  Atomic<bool> has_errors_{false};  // Written under `mutex_`.
  Atomic<bool> cancelled_{false};
  // WhenDone sets this and then counts the tasks. The last task counts itself
  // and then reads this. So at least one of the two finds the group done.
  Atomic<bool> has_done_futures_{false};
  // Whether the deadline has passed, or the scope is draining. Add counts its
  // task and then reads this, and whoever sets this then counts the tasks. So a
  // task is either refused, or is cancelled or waited for.
  Atomic<bool> refusing_{false};

  // Whether a worker has waited for the group. It only chooses an order.
  Atomic<bool> has_waiting_worker_{false};

  // The deadline's timer. Both are written under `mutex_`.
  Atomic<bool> has_deadline_{false};
  InputSlot timer_;

  Mutex mutex_;
  std::vector<Outcome> errors_;
  // This is set from the deadline until the error is in `errors_`.
  absl::Status deadline_error_;
  std::vector<Done*> done_futures_;  // Each has the producer's reference.
  // `held_` has the tasks that are waiting because of max_in_flight. They are
  // not listed in `unfinished_` yet.
  IntrusiveList<GroupTask> held_;
  int64_t in_flight_ = 0;

  // This is last, far from the flags that every spawner reads.
  GroupTaskList unfinished_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_H_
