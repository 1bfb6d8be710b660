// Runs any number of tasks on an executor, and waits for them together.
//
//   drover::TaskGroup group(pool);
//   for (const Shard& shard : shards) group.Spawn([&] { return Load(shard); });
//   return group.Wait();
//
// The tasks may borrow whatever outlives the group, since its destructor waits.
// They may spawn into the same group, and make and wait for groups of their
// own. Every member is thread-safe.

#ifndef DROVER_SCHEDULER_TASK_GROUP_H_
#define DROVER_SCHEDULER_TASK_GROUP_H_

#include <cstdint>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/task_options.h"
#include "drover/runtime/unbounded.h"
#include "drover/scheduler/internal/parallel/group_task.h"

namespace drover {

class Timers;

struct TaskGroupOptions {
  // The most tasks that may be queued or running on the executor at once. It
  // must be at least 1.
  //
  // At the limit, Spawn waits if it is called by the code that made the group
  // or from outside any task. Other callers might be what the tasks in flight
  // are waiting for, so the group keeps their task until there is room.
  int64_t max_in_flight = kUnbounded;

  // Whether the other tasks go on after an error, and all errors are kept.
  bool collect_errors = false;

  // A stop request on this token cancels the group.
  std::stop_token stop = {};
};

class TaskGroup {
 public:
  explicit TaskGroup(const Executor& executor, TaskGroupOptions options = {});
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  // Waits, after cancelling if it is destroyed by an exception or with a
  // cancelled coroutine's frame. An error that Wait has not returned goes to
  // the pool's error handler.
  ~TaskGroup();

  // Submits `f`, which may take a std::stop_token. It fails if it throws,
  // returns an error, or is refused or dropped by the executor. In a group that
  // is cancelled it never runs.
  template <class F>
  void Spawn(F&& f) {
    Add(internal::NewGroupTask(std::forward<F>(f)));
  }

  template <class F>
  void Spawn(F&& f, TaskOptions options) {
    Add(internal::NewGroupTask(std::forward<F>(f)), options);
  }

  // Waits until every task has finished or been cancelled. Returns the first
  // error, or else kCancelled if the group was cancelled. The group can then be
  // used again.
  //
  // The first error cancels the group. Any later one, other than kCancelled,
  // goes to the pool's error handler.
  //
  // A worker of the executor runs the group's unstarted tasks while it waits,
  // and what those wait for in turn, but nothing else. That goes for a
  // single-thread executor too, where they then overtake earlier tasks. Called
  // from one of the group's own tasks, this returns kFailedPrecondition.
  absl::Status Wait();

  // Like Wait, but returns every error that was kept, in the order they came.
  std::vector<absl::Status> WaitForAllErrors();

  // Like Wait, but holds no thread: the future gets what Wait would return.
  // That is then not returned again by a Wait or the destructor. Cancelling the
  // future cancels the group, and it is still ready only once the tasks have
  // ended.
  Future<void> WhenDone();

  // Drops the tasks that have not started, and sends the others a stop request.
  void Cancel();

  // Gives the group a deadline, which replaces any earlier one and lasts until
  // the group has been waited for. A task that has not ended by then, or is
  // spawned later, cancels the group with kDeadlineExceeded. The same happens,
  // with that error, if the timer is refused or dropped.
  //
  // Unlike WithTimeout, waiting still outlasts the tasks, so they may borrow. A
  // waiting worker leaves them to other threads, so that the timer can fire.
  void CancelAfter(const Timers& timers, absl::Duration timeout);
  void CancelAt(const Timers& timers, absl::Time deadline);

  // Whether the group is cancelled, so that a task spawned now would not run.
  bool cancelled() const;

 private:
  struct OnStop {
    void operator()() const { group->Cancel(); }
    TaskGroup* group;
  };

  void Add(internal::GroupTask& task);
  void Add(internal::GroupTask& task, TaskOptions& options);

  const internal::Ref<internal::Group> group_;
  const std::stop_callback<OnStop> on_stop_;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_TASK_GROUP_H_
