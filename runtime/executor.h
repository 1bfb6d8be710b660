// A handle to any executor: what library code should accept.
//
//   void Prefetch(drover::Executor executor, Key key) {
//     executor.Execute([key] { Load(key); }).IgnoreError();
//   }
//   Prefetch(pool, key);
//
// A handle is cheap to copy and thread-safe. It does not keep its pool running
// but may outlive it, and then refuses every task with kFailedPrecondition.

#ifndef DROVER_RUNTIME_EXECUTOR_H_
#define DROVER_RUNTIME_EXECUTOR_H_

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_state.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/runtime/task_info.h"
#include "drover/runtime/task_options.h"

namespace drover {
namespace internal {

class ExecutorAccess;

template <class F>
concept NoTask = !std::is_convertible_v<F, Task>;

template <class Base = FutureCore, class F>
auto SubmitBy(SubmitMode mode, ExecutorCore& executor, MetadataPtr metadata,
              F&& f) {
  static_assert(TaskBody<std::decay_t<F>>,
                "Submit() needs a callable that takes nothing or a "
                "std::stop_token");
  using State = FutureState<Base, std::decay_t<F>>;
  auto* const state = new State(std::in_place, std::forward<F>(f));
  const bool plain = metadata == nullptr && mode == SubmitMode::kExecute;
  state->set_metadata(std::move(metadata));
  NoteStarted(*state, Sharing::kNotYet);
  auto future = FutureAccess::Adopt<typename State::Value>(state);
  if (!plain || this_thread.executor != &executor ||
      !executor.TrySubmitNew(*state)) {
    Task task = TaskAccess::ForFuture(state);
    executor.Submit(task, mode).IgnoreError();  // The future gets a refusal.
  }
  return future;
}

}  // namespace internal

class Executor {
 public:
  // For executors. Users convert a pool, or call MakeExecutor.
  explicit Executor(internal::Ref<internal::ExecutorCore> core)
      : core_(std::move(core)) {}

  // Moving copies, so no handle is ever empty.
  Executor(const Executor&) = default;
  Executor& operator=(const Executor&) = default;

  // Has `task` run, with no future. Returns kFailedPrecondition after shutdown.
  // If the executor is full, returns what its rejection policy decides. A task
  // that returns a Future lasts until that is ready, as with Submit.
  absl::Status Execute(Task task) const {
    return core_->Submit(task, internal::SubmitMode::kExecute);
  }

  // Like Execute, but a full executor returns kResourceExhausted whatever its
  // policy: this never waits for room, evicts, or runs the task on the calling
  // thread. A refused task stays in `task`.
  absl::Status TryExecute(Task& task) const {
    return core_->Submit(task, internal::SubmitMode::kTry);
  }

  // Has `f` run, and returns a future for its outcome, be that a refusal. `f`
  // may take a std::stop_token. If it returns a Status, a StatusOr<T> or a
  // Future<T>, the result is a Future<void> or a Future<T>. In the last case
  // `f` lives until the future that it returned is ready, so it may be a
  // coroutine with captures.
  template <class F>
  auto Submit(F&& f) const {
    return internal::SubmitBy(internal::SubmitMode::kExecute, *core_,
                              core_->NewMetadata(), std::forward<F>(f));
  }

  // Execute and Submit for a task with options.
  absl::Status Execute(Task task, TaskOptions options) const {
    return internal::ExecuteWithOptions(*core_, task, std::move(options));
  }

  template <class F>
  auto Submit(F&& f, TaskOptions options) const {
    return internal::SubmitBy(internal::SubmitMode::kExecute, *core_,
                              core_->NewMetadata(std::move(options)),
                              std::forward<F>(f));
  }

  // Has `task` run, for a caller that cannot take a refusal, such as another
  // library's scheduler. The task goes over the executor's bound whatever its
  // policy, and is never shed, evicted, handed back or run inside this call. So
  // nothing holds the caller back. A pool that is draining still takes it.
  //
  // Fails, and destroys the task, only if the executor can no longer run it:
  // once it has drained, after ShutdownNow, or out of memory.
  absl::Status Post(Task task) const { return internal::PostTo(*core_, task); }

  // Post for a task that policies and errors know by `info`. It never expires.
  absl::Status Post(Task task, const TaskInfo& info) const;

  // These overloads only turn a misuse into a clear compile error.
  template <internal::NoTask F>
  absl::Status Execute(F&& /*f*/, TaskOptions /*options*/ = {}) const {
    static_assert(!internal::NoTask<F>,
                  "Execute() needs a callable that takes nothing or a "
                  "std::stop_token, or a Task that is moved");
    return {};
  }
  template <class F>
  absl::Status TryExecute(F&& /*f*/) const {
    static_assert(sizeof(F) == 0,
                  "TryExecute() needs a named Task, so that a refused one "
                  "stays with you");
    return {};
  }

  PoolStats Stats() const { return core_->Stats(); }
  PoolState state() const { return core_->state(); }

  // Into how many tasks it is worth splitting a computation. That is a pool's
  // size, or for a pool that can grow, the number of CPUs clamped between
  // core_threads and max_threads.
  int parallelism() const { return core_->parallelism(); }

  // Whether the calling thread is one of this executor's workers, or is inside
  // one of its tasks.
  bool IsCurrent() const;

  // The calling thread's number, if it is one of this executor's workers or is
  // working on a parallel loop of it: an index into per-worker scratch space.
  // No two tasks have the same one at once. It is below the greatest
  // max_threads that the pool has had, plus max_spare_threads if its tasks use
  // BlockingRegion. If all are in use, as they can be while a loop's caller or
  // a spare thread works beside the workers, this waits for one.
  //
  // Other tasks may use the index inside Join, Wait and Get, so do not keep the
  // space in use across those.
  std::optional<int> WorkerIndex() const { return core_->WorkerIndex(); }

  // Whether both refer to the same executor.
  friend bool operator==(const Executor& a, const Executor& b) {
    return a.core_.get() == b.core_.get();
  }

 private:
  friend class internal::ExecutorAccess;

  internal::Ref<internal::ExecutorCore> core_;
};

namespace internal {

// CoreOf, for where a call would cost too much.
class ExecutorAccess {
 public:
  static ExecutorCore* Core(const Executor& executor) {
    return executor.core_.get();
  }
};

}  // namespace internal

// What the six executors have in common, for code that is generic over the one
// it owns.
template <class E>
concept ExecutorService =
    std::convertible_to<E&, Executor> &&
    requires(E& executor, Task& task, int (*f)(), absl::Duration timeout) {
      { executor.Execute(f) } -> std::same_as<absl::Status>;
      { executor.TryExecute(task) } -> std::same_as<absl::Status>;
      { executor.Submit(f) } -> std::same_as<Future<int>>;
      { executor.Shutdown() };
      { executor.ShutdownNow() } -> std::same_as<std::vector<Task>>;
      { executor.AwaitTermination(timeout) } -> std::same_as<absl::Status>;
      { executor.state() } -> std::same_as<PoolState>;
      { executor.Stats() } -> std::same_as<PoolStats>;
    };

}  // namespace drover

#endif  // DROVER_RUNTIME_EXECUTOR_H_
