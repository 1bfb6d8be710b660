// What the library knows about the calling thread, and the scopes that keep it
// up to date.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_THREAD_CONTEXT_H_
#define DROVER_RUNTIME_INTERNAL_TASK_THREAD_CONTEXT_H_

#include <cstdint>
#include <utility>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/recent_clock.h"
#include "drover/runtime/internal/sync/spinner.h"

namespace drover::internal {

class DeferredCalls;
struct DisplacedContext;
class ExecutorCore;
class FutureCore;
class Hold;
class IndexLease;
class RunScope;
class TaskMetadata;
class WaitBoard;

struct ThreadContext {
  // The executor that this thread is a worker of, or null.
  ExecutorCore* executor = nullptr;
  WaitBoard* board = nullptr;  // The WaitBoard of that pool.

  // An executor with no threads of its own. While this thread
  // waits, it acts as a worker of that executor. See WaitScope.
  ExecutorCore* executor_when_waiting = nullptr;

  // The innermost of each kind of scope on the stack.
  const RunScope* running = nullptr;
  const DisplacedContext* displaced = nullptr;
  const Hold* holds = nullptr;
  IndexLease* leases = nullptr;

  // The future that a worker's loop is completing, for as long as no user code
  // can run between the call of its listener and the worker's next step. A
  // coroutine that it wakes may then skip the queue. Code that may run users'
  // code after that call, or let the future be freed, must clear this.
  const FutureCore* completing = nullptr;

  // The depth of CallNested. `deferred` is set only at the greatest depth.
  int nesting = 0;
  DeferredCalls* deferred = nullptr;

  int waits = 0;  // The number of WaitScopes on the stack.
  Spinner spinner;
  RecentClock clock;
};

// DROVER_VISIBLE makes all the shared objects in a process use one variable.
DROVER_VISIBLE inline constinit thread_local ThreadContext this_thread;

// Says whose code is running on this thread. A plain task that a worker takes
// from its queue has no scope, so that it pays for none.
class RunScope {
 public:
  enum class Kind : uint8_t {
    kTask,
    kJob,             // A task that returns a future.
    kCoroutine,       // `future` is a CoroutineCore.
    kCancelledFrame,  // A cancelled coroutine's frame is being destroyed.
  };

  // Any of the pointers may be null.
  RunScope(FutureCore* future, ExecutorCore* executor,
           const TaskMetadata* metadata = nullptr, Kind kind = Kind::kTask)
      : future_(future),
        executor_(executor),
        metadata_(metadata),
        outer_(std::exchange(this_thread.running, this)),
        kind_(kind) {}
  RunScope(const RunScope&) = delete;
  RunScope& operator=(const RunScope&) = delete;
  ~RunScope() { this_thread.running = outer_; }

  FutureCore* future() const { return future_; }
  ExecutorCore* executor() const { return executor_; }
  const TaskMetadata* metadata() const { return metadata_; }
  const RunScope* outer() const { return outer_; }
  Kind kind() const { return kind_; }

  // The executor that the running code belongs to, or null.
  static ExecutorCore* CurrentExecutor() {
    const RunScope* const scope = this_thread.running;
    return scope != nullptr ? scope->executor_ : this_thread.executor;
  }

  static const TaskMetadata* CurrentMetadata() {
    const RunScope* const scope = this_thread.running;
    return scope != nullptr ? scope->metadata_ : nullptr;
  }

  static bool InnermostIs(Kind kind) {
    return this_thread.running != nullptr && this_thread.running->kind_ == kind;
  }

  // The innermost scope on this thread's stack that `matches`, or null.
  template <class Predicate>
  static const RunScope* Find(Predicate matches) {
    const RunScope* scope = this_thread.running;
    while (scope != nullptr && !matches(*scope)) scope = scope->outer_;
    return scope;
  }

  static bool Contains(const FutureCore* future) {
    return Find([=](const RunScope& each) { return each.future_ == future; });
  }

  // `executor`, if one of its tasks is on this thread's stack, or else null.
  static ExecutorCore* FindExecutor(const ExecutorCore* executor) {
    const RunScope* const scope =
        Find([=](const RunScope& each) { return each.executor_ == executor; });
    return scope != nullptr ? scope->executor_ : nullptr;
  }

 private:
  FutureCore* const future_;
  ExecutorCore* const executor_;
  const TaskMetadata* const metadata_;
  const RunScope* const outer_;
  const Kind kind_;
};

inline constexpr int kMaxNesting = 32;

// CallNested for a call that reaches that depth, or is made there.
void CallDeepest(void (*call)(FutureCore&), FutureCore& future);

// Calls `call(future)`, which may lead to another such call: a coroutine calls
// the next, or settling one future settles another. At kMaxNesting the call
// is deferred until the deepest one has returned or waits. So a chain of any
// length takes bounded stack.
inline void CallNested(void (*call)(FutureCore&), FutureCore& future) {
  if (this_thread.nesting + 1 >= kMaxNesting) [[unlikely]] {
    return CallDeepest(call, future);
  }
  ++this_thread.nesting;
  call(future);
  --this_thread.nesting;
}

inline bool NestedCallIsDeferred() { return this_thread.deferred != nullptr; }

// Makes the calls that this thread has deferred.
void RunDeferredCalls();

// Starts the depth of CallNested afresh, for code that must not leave deferred
// calls to its callers: it is going to wait, or it runs a series of tasks.
class FreshNesting {
 public:
  FreshNesting() {
    if (NestedCallIsDeferred()) RunDeferredCalls();
    nesting_ = std::exchange(this_thread.nesting, 0);
    deferred_ = std::exchange(this_thread.deferred, nullptr);
  }
  FreshNesting(const FreshNesting&) = delete;
  FreshNesting& operator=(const FreshNesting&) = delete;
  ~FreshNesting() {
    this_thread.nesting = nesting_;
    this_thread.deferred = deferred_;
  }

 private:
  int nesting_;
  DeferredCalls* deferred_;
};

// Marks a wait that may run tasks. For its duration, a thread that is not a
// worker acts as a worker of its `executor_when_waiting`.
class WaitScope {
 public:
  WaitScope() {
    if (outer_ == nullptr) {
      this_thread.executor = this_thread.executor_when_waiting;
    }
    ++this_thread.waits;
  }
  WaitScope(const WaitScope&) = delete;
  WaitScope& operator=(const WaitScope&) = delete;
  ~WaitScope() {
    this_thread.executor = outer_;
    --this_thread.waits;
  }

 private:
  const FreshNesting nesting_;
  ExecutorCore* const outer_ = this_thread.executor;
};

// A thread's right to a worker index of one pool. See WorkerIndices.
class IndexLease {
 public:
  IndexLease(const IndexLease&) = delete;
  IndexLease& operator=(const IndexLease&) = delete;

  // Lend lets other threads use the index, if this thread has taken one.
  // Reclaim waits until the thread has the same index back.
  virtual void Lend() = 0;
  virtual void Reclaim() = 0;

  const ExecutorCore& pool() const { return pool_; }
  IndexLease* outer() const { return outer_; }

 protected:
  explicit IndexLease(const ExecutorCore& pool)
      : pool_(pool), outer_(std::exchange(this_thread.leases, this)) {}
  ~IndexLease() { this_thread.leases = outer_; }

 private:
  const ExecutorCore& pool_;
  IndexLease* const outer_;
};

// Lends the thread's worker indices while it sleeps in Get, Wait or Join,
// because what it waits for may need one.
class IndexLoan {
 public:
  IndexLoan() { Renew(); }
  IndexLoan(const IndexLoan&) = delete;
  IndexLoan& operator=(const IndexLoan&) = delete;
  ~IndexLoan() { ForEachLease(&IndexLease::Reclaim); }

  // Lends the indices again. This is needed after the thread has run a task
  // during the loan, since a task that asks for its index reclaims it.
  static void Renew() { ForEachLease(&IndexLease::Lend); }

 private:
  static void ForEachLease(void (IndexLease::*call)()) {
    for (IndexLease* each = this_thread.leases; each; each = each->outer()) {
      (each->*call)();
    }
  }
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_THREAD_CONTEXT_H_
