// What all six executors can do. Each of them is a Pool.
//
// A pool has no threads until it is first used. Every member is thread-safe.

#ifndef DROVER_SCHEDULER_POOL_H_
#define DROVER_SCHEDULER_POOL_H_

#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/runtime/task_info.h"
#include "drover/runtime/task_options.h"
#include "drover/scheduler/load_snapshot.h"
#include "drover/scheduler/pool_options.h"
#include "drover/scheduler/snapshot.h"

namespace drover {
namespace internal {
struct ErasedPolicies;
class PoolCore;
}  // namespace internal

class Pool {
 public:
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  // Shuts down, cancels the timers that are not yet due, and waits for all
  // other tasks, for suspended jobs and for the threads. In one of the pool's
  // own tasks it does not wait, and the pool drains in the background.
  virtual ~Pool();

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator const Executor&() const { return executor_; }

  // --- Submitting: see Executor ---

  // These do not call the handle's, which would move the task once more.
  absl::Status Execute(Task task) {
    return internal::ExecutorAccess::Core(executor_)->Submit(
        task, internal::SubmitMode::kExecute);
  }

  absl::Status Execute(Task task, TaskOptions options) {
    return internal::ExecuteWithOptions(
        *internal::ExecutorAccess::Core(executor_), task, std::move(options));
  }

  template <internal::NoTask F>
  absl::Status Execute(F&& f, TaskOptions /*options*/ = {}) {
    return executor_.Execute(std::forward<F>(f));
  }

  template <class T>
  absl::Status TryExecute(T&& task) {
    return executor_.TryExecute(std::forward<T>(task));
  }

  template <class F>
  auto Submit(F&& f) {
    return executor_.Submit(std::forward<F>(f));
  }

  template <class F>
  auto Submit(F&& f, TaskOptions options) {
    return executor_.Submit(std::forward<F>(f), std::move(options));
  }

  absl::Status Post(Task task) { return executor_.Post(std::move(task)); }

  absl::Status Post(Task task, const TaskInfo& info) {
    return executor_.Post(std::move(task), info);
  }

  // --- Pausing and emptying ---

  // Waits until no task is queued or running and no job is suspended, and
  // leaves the pool running. That covers whatever those tasks submit, and their
  // continuations on this pool, but not timers that are not yet due. On a
  // paused pool it waits only for the running tasks.
  //
  // After `timeout`, returns kDeadlineExceeded with what is left. In one of the
  // pool's own tasks, returns kFailedPrecondition.
  absl::Status AwaitIdle(absl::Duration timeout = absl::InfiniteDuration());

  // Keeps the workers from taking tasks, timers and resumptions until Resume or
  // a shutdown. It returns at once, so call AwaitIdle to know that they have
  // stopped. Submissions are still accepted, up to the bound. A running task
  // goes on, and a worker still runs what such a task waits for. Calls do not
  // nest.
  void Pause();
  void Resume();

  // Removes the tasks that have not started, with those of the pool's strands,
  // and leaves the pool running. Dropping the result cancels them, as with
  // ShutdownNow. Timers, posted tasks and jobs that have started stay.
  std::vector<Task> TakeQueued();

  // --- Ending ---

  // Returns at once. From now on tasks from outside are refused, and blocked
  // submitters give up. Accepted tasks still run, and may add more, and
  // suspended jobs go on to their ends. One-shot timers still fire, and
  // periodic ones are cancelled. If nothing moves for 10 s, the error handler
  // is told what is left.
  void Shutdown();

  // Refuses everyone, sends running tasks a stop request, cancels suspended
  // jobs, and returns the tasks that never started: oldest first within each
  // queue and each strand, then one-shot timers by deadline. Those that the
  // caller does not run are cancelled, and so is one as soon as any executor's
  // task waits for it. Posted tasks are not returned, but still run.
  std::vector<Task> ShutdownNow();

  // Waits until the pool is terminated, but does not shut it down. After
  // `timeout`, returns kDeadlineExceeded with what is running and waiting. On
  // one of the pool's own threads, returns kFailedPrecondition. It may wait for
  // the destructors of the threads' thread_local objects.
  absl::Status AwaitTermination(absl::Duration timeout);

  // --- Tuning ---

  // Starts a thread if there are fewer than core_threads. Returns whether it
  // did.
  bool Prestart();

  // Starts all the core threads that are missing, and returns how many.
  int PrestartAll();

  // Changes the numbers that `options` sets, all together or not at all. No
  // task is disturbed: waiting ones get new core threads at once, and threads
  // above a lowered max leave when they finish their task.
  //
  // The name, the callbacks and the thread options stay as they were made, and
  // so does the capacity of a preallocated queue. Setting one to another value
  // is an error; a callback cannot be compared, so it is ignored if the pool
  // has one.
  absl::Status Reconfigure(const PoolOptions& options);

  // --- Observing ---

  // The options in force, with nothing left out.
  PoolOptions options() const;

  // See Executor.
  std::optional<int> WorkerIndex() const { return executor_.WorkerIndex(); }
  int parallelism() const { return executor_.parallelism(); }
  bool IsCurrent() const { return executor_.IsCurrent(); }

  PoolState state() const { return executor_.state(); }
  PoolStats Stats() const { return executor_.Stats(); }

  // What the busy workers are running, the longest first.
  std::vector<RunningTask> Snapshot() const;

  // For Diagnose. It asks the system about each thread, and gives kUnavailable
  // if the system does not say.
  absl::StatusOr<LoadSnapshot> MeasureLoad() const;

 protected:
  // Takes the reference to a new core.
  explicit Pool(internal::PoolCore* core);

  // With the plain engine.
  Pool(internal::ErasedPolicies policies, PoolOptions options);

  internal::PoolCore& core() const;

 private:
  Executor executor_;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_POOL_H_
