#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_TASK_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_TASK_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_state.h"
#include "drover/runtime/internal/sync/biased_lock.h"
#include "drover/runtime/internal/sync/locked_count.h"
#include "drover/runtime/internal/task/executor_ref.h"
#include "drover/scheduler/internal/pool/fork_count.h"
#include "drover/scheduler/internal/pool/future_kind.h"

namespace drover::internal {

class Group;
class GroupBranch;

// A task of a TaskGroup: a future whose reader is its group. It starts with one
// reference, the producer's.
class GroupTask : public FutureCore,
                  public ListLink<GroupTask>,
                  private Listener {
 public:
  static constexpr FutureKind kKind = FutureKind::kGroupTask;

  FutureKind kind() const final { return kKind; }
  const FutureCore* forked_by() const final { return forked_by_; }
  RunResult Run(ExecutorCore* host, bool counted) override;
  void Complete() override;

  // Lists the groups that the task has made, since it cannot end before they
  // do.
  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) override;

  // These keep that list. The task stays alive for as long as it has any.
  void AddNested(Group& group);
  void RemoveNested(Group& group);

 protected:
  GroupTask() { InitListener(*this); }

 private:
  friend class Group;
  friend class GroupBranch;
  friend class GroupTaskList;

  // A quicker way to finish for a task that has succeeded, and is not ready.
  // Fails if there is any reference to it but the caller's, or more to do.
  bool TryFinishUnshared();
  void OnReady(FutureCore& self) final;

  Group* group_ = nullptr;  // It lasts for as long as it counts this task.
  GroupBranch* branch_ = nullptr;  // Null if the group itself lists the task.
  // The branch that the task has made for its children, and counts in.
  GroupBranch* own_branch_ = nullptr;
  uint64_t sequence_ = 0;  // Zero until the task is in a GroupTaskList.
  const FutureCore* forked_by_ = nullptr;
  bool launched_ = false;  // Whether it counts against max_in_flight.

  // The lock of `nested_count_` guards the other two.
  bool kept_for_nested_ = false;  // Whether `nested_` has a reference.
  LockedCount nested_count_;
  IntrusiveList<Group> nested_;
};

template <class F>
GroupTask& NewGroupTask(F&& f) {
  static_assert(TaskBody<std::decay_t<F>>,
                "Spawn() needs a callable that takes nothing or a "
                "std::stop_token");
  return *new VoidState<GroupTask, std::decay_t<F>>(std::in_place,
                                                    std::forward<F>(f));
}

// The unfinished tasks of a group or a branch, oldest first, for whoever waits
// for them or cancels them. It holds no references, since a task leaves it
// before the producer's is dropped. Thread-safe.
//
// The count may include work that is not listed. Once it is zero the owner may
// be destroyed, so whoever has more to do takes a reference under the lock.
class GroupTaskList {
 public:
  // Holds the lock. Its `value` is the count.
  class Lock : public ForkCount::Lock {
   public:
    explicit Lock(GroupTaskList& list)
        : ForkCount::Lock(list.count_), list_(list) {}

    // Lists `task`, which the caller counts.
    void Add(GroupTask& task) {
      task.sequence_ = ++list_.last_sequence_;
      list_.tasks_.PushBack(task);
    }

    // Counts one as finished, and unlists `task` unless it is null or was never
    // added. Returns whether that was the last.
    bool Finish(GroupTask* task) {
      if (task != nullptr && task->sequence_ != 0) {
        if (list_.last_listed_ == task)
          list_.last_listed_ = task->previous_in_list();
        list_.tasks_.Remove(*task);
      }
      return --value == 0;
    }

   private:
    GroupTaskList& list_;
  };

  // `lock` is as for a ForkCount.
  explicit GroupTaskList(BiasedLock* lock) : count_(lock) {}

  const ForkCount& count() const { return count_; }

  // Adds up to `limit` tasks that come after `cursor`, and advances `cursor`.
  // Returns whether there are more.
  bool List(FutureCore::Dependencies& tasks, uint64_t& cursor, size_t limit);

 private:
  ForkCount count_;  // Its lock guards the rest.
  IntrusiveList<GroupTask> tasks_;
  uint64_t last_sequence_ = 0;
  // Where the latest call of List stopped, which is near the next one's cursor.
  GroupTask* last_listed_ = nullptr;
};

// The tasks that one worker has spawned into a group that another thread made.
// The group lists the branch as if it were one task, which ends with the last
// of these. So workers that each spawn into one group share no lock.
//
// Only a task that counts in the branch spawns into it, so a branch that has
// become empty stays so.
class GroupBranch final : public GroupTask {
 public:
  // The new branch counts one task, that which has made it.
  explicit GroupBranch(Group& group);

  bool belongs_to_this_thread() const { return unfinished_.count().on_owner(); }

  // As in Group. `task` is null for the task that made the branch.
  void CountFinished(GroupTask* task);

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) override;
  void ListInputsToCancel(Inputs& inputs, CancelMode mode) override;
  Description Describe() override { return {}; }

 private:
  friend class Group;
  friend class GroupTask;

  // A waiter may keep the branch for longer than the group lasts. This keeps
  // the lock of `unfinished_`, which is a worker's, alive.
  const ExecutorRef executor_;
  GroupTaskList unfinished_{this_fork_lock};
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_TASK_H_
