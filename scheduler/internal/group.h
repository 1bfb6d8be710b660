// The state of a TaskGroup.
//
// Groups form a tree: one that is made by a group's task is nested in that task
// until either ends. A waiter looks for unstarted tasks in its own group and
// then below it, so it stays busy while running only descendants.
//
// No thread holds two groups' locks at once.

#ifndef DROVER_SCHEDULER_INTERNAL_GROUP_H_
#define DROVER_SCHEDULER_INTERNAL_GROUP_H_

#include <cstdint>
#include <mutex>
#include <stop_token>
#include <vector>

#include "absl/functional/function_ref.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/event_count.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/intrusive_list.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/internal/thread_context.h"
#include "drover/scheduler/internal/group_task.h"
#include "drover/scheduler/task_group.h"

namespace drover::internal {

class Group final : public RefCounted<Group>, public ListLink<Group> {
 public:
  Group(const Executor& executor, const TaskGroupOptions& options);

  // Takes both references to a new task.
  void Add(GroupTask& task);

  // The task is ready.
  void Finish(GroupTask& task, Outcome error);

  std::vector<Outcome> Wait();  // The errors.
  void Cancel();

  // The TaskGroup's destructor.
  void Close();

  bool cancelled() const { return cancelled_ || stop_.stop_requested(); }

 private:
  bool CalledFromOwnTask() const;
  bool MayWaitForRoom() const;

  // Runs descendants, or sleeps, until `done()`.
  void HelpUntil(absl::FunctionRef<bool()> done);
  Ref<FutureCore> FindRunnable();
  Ref<FutureCore> FindRunnableOrNested(std::vector<Ref<Group>>& nested);

  void Launch(GroupTask& task, Entry entry);
  void LaunchHeld(std::unique_lock<Mutex>& lock);

  ExecutorCore* const executor_;
  const int64_t max_in_flight_;
  const bool collect_errors_;
  const std::stop_token stop_;
  const ThreadContext* const maker_thread_ = &this_thread;
  const RunScope* const maker_scope_ = this_thread.running;
  const int64_t maker_step_;

  // Null if the parent keeps it alive, since all workers share that count.
  Ref<ExecutorCore> executor_ref_;
  Ref<Group> parent_;
  GroupTask* nested_in_ = nullptr;  // Guarded by the parent's mutex.

  // A task finished here, or one was launched here or below.
  EventCount changed_;

  // Written under `mutex_`.
  Atomic<int64_t> unfinished_{0};
  Atomic<bool> cancelled_{false};

  Mutex mutex_;
  IntrusiveList<GroupTask> launched_;
  IntrusiveList<GroupTask> held_;
  int64_t in_flight_ = 0;
  IntrusiveList<Group> nested_;
  std::vector<Outcome> errors_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_GROUP_H_
