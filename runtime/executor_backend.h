// An Executor made of your own event loop or thread pool.
//
//   class UiLoop : public drover::ExecutorBackend {
//     absl::Status TryPost(drover::Task& task) override {
//       toolkit::RunLater(std::move(task));
//       return absl::OkStatus();
//     }
//   };
//   drover::Executor ui = drover::MakeExecutor(std::make_shared<UiLoop>());
//   pool.Submit(Render).Then(ui, Show);
//
// Futures, coroutines, strands, groups and loops all work on the result, and a
// coroutine comes back to it after each wait. docs/extending.md has more.

#ifndef DROVER_RUNTIME_EXECUTOR_BACKEND_H_
#define DROVER_RUNTIME_EXECUTOR_BACKEND_H_

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "drover/runtime/context_hooks.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/task.h"

namespace drover {

// The members are called on any threads at once, with no lock held. They must
// not throw.
class ExecutorBackend {
 public:
  virtual ~ExecutorBackend() = default;

  // Takes `task` and returns OK, or leaves it and says why:
  //
  // - kResourceExhausted, if the loop is full for now. A new task is then
  //   refused. A resumption or a posted task is kept, and offered again.
  // - Any other error, if the loop has ended. A coroutine that needs it then
  //   ends with that error, as if it were cancelled.
  //
  // A task that was taken must in the end be run, or else be destroyed, which
  // says that the loop has ended. Do either with no lock held, since both may
  // call TryPost.
  virtual absl::Status TryPost(Task& task) = 0;

  // How many tasks it runs at once. It is asked once. With 1, the tasks must
  // never overlap.
  virtual int parallelism() const { return 1; }

  // These come in pairs, around each time that a job of this executor is
  // suspended with no task in the loop. A loop that stops when it has no work
  // counts them, so as to be there when the job resumes.
  virtual void OnJobStarted() {}
  virtual void OnJobFinished() {}

  // The executor's last use may be in one of its own tasks. A backend that owns
  // its loop cannot be destroyed there, so by default it is then let go of on a
  // new thread. One that only refers to its loop can return true.
  virtual bool can_be_destroyed_by_own_task() const { return false; }
};

// As in PoolOptions. The callbacks must stay usable for as long as the executor
// has a handle, a task or an unread future.
struct BackendOptions {
  std::function<void(const absl::Status&)> on_error = {};
  ContextHooks context = {};
};

// The executor owns `backend` until its last handle, task and job are gone.
// Dies if `backend` is null, or if its parallelism is below 1.
Executor MakeExecutor(std::shared_ptr<ExecutorBackend> backend,
                      BackendOptions options = {});

// Says that this thread belongs to an executor that MakeExecutor gave. Drover
// knows that inside the executor's own tasks. Put this around a loop that also
// runs other code, such as a toolkit's event handlers:
//
//   drover::BackendThreadScope on_ui(ui);
//   toolkit::RunMainLoop();
//
// A coroutine that such code calls then comes back to the executor. And a wait
// for one of the executor's tasks runs it or fails, where it would have hung.
class BackendThreadScope {
 public:
  // Dies if `executor` did not come from MakeExecutor.
  [[nodiscard]] explicit BackendThreadScope(const Executor& executor);
  BackendThreadScope(const BackendThreadScope&) = delete;
  BackendThreadScope& operator=(const BackendThreadScope&) = delete;
  ~BackendThreadScope();

 private:
  const Executor executor_;
  internal::ExecutorCore* const outer_;
  const internal::RunScope scope_;
};

}  // namespace drover

#endif  // DROVER_RUNTIME_EXECUTOR_BACKEND_H_
