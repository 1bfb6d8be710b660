// Keeps track of a server's background jobs, so that none outlives what it
// uses.
//
//   drover::AsyncScope background(pool);
//   background.Spawn([this] { return RefreshCache(); }).IgnoreError();
//   ...
//   // At shutdown, give them five seconds, and then cancel the rest.
//   drover::WithTimeout(timers, background.Drain(), absl::Seconds(5)).Get();
//
// Unlike in a TaskGroup, the jobs are independent: an error goes to the
// executor's error handler at once, and stops no other job. Its memory does not
// grow with the jobs that have ended. Every member is thread-safe.

#ifndef DROVER_SCHEDULER_ASYNC_SCOPE_H_
#define DROVER_SCHEDULER_ASYNC_SCOPE_H_

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/task_options.h"
#include "drover/scheduler/internal/parallel/group_task.h"

namespace drover {

class AsyncScope {
 public:
  explicit AsyncScope(const Executor& executor);
  AsyncScope(const AsyncScope&) = delete;
  AsyncScope& operator=(const AsyncScope&) = delete;

  // Cancels the jobs that are left, and waits for them as TaskGroup::Wait does.
  // So they may borrow whatever outlives the scope.
  ~AsyncScope();

  // Like Executor::Execute, for a job of this scope. Also fails with
  // kFailedPrecondition after Drain, and with kCancelled after Cancel. An
  // on_drop is called for a refusal too.
  template <class F>
  absl::Status Spawn(F&& f) {
    return Add(internal::NewGroupTask(std::forward<F>(f)), nullptr);
  }

  template <class F>
  absl::Status Spawn(F&& f, TaskOptions options) {
    return Add(internal::NewGroupTask(std::forward<F>(f)), &options);
  }

  // Refuses new jobs, and returns a future that is ready when the last one has
  // ended. It is kCancelled if the scope was cancelled, and otherwise OK.
  // Cancelling the future cancels the scope. This may be called more than once.
  Future<void> Drain();

  // Cancels every job, and refuses new ones. It does not wait.
  void Cancel();

  // How many jobs have not ended.
  int64_t size() const;

 private:
  absl::Status Add(internal::GroupTask& task, TaskOptions* options);

  const internal::Ref<internal::Group> group_;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_ASYNC_SCOPE_H_
