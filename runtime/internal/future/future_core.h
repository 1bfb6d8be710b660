// The state that a Future shares with whatever produces its result.
//
// The life of a task's future:
//
//   Submit    It is made with two references: the reader's, in the Future, and
//             the producer's, in a Task, an executor, a Promise or an input.
//   Claim     One thread wins the right to produce the result: see FutureWord.
//   Run       That thread calls the callable, and Settle stores the outcome and
//             destroys the callable. The executor then frees the task's room.
//   Complete  Publish makes the future ready, tells its listener or reports an
//             error that nobody will read, and drops the producer's reference.
//
// A task that is refused, dropped or cancelled goes from Claim to Fail, which
// is Settle and Publish. A job returns from Complete unsettled, and does those
// two when it ends.
//
// WithValueStorage adds the value, and future_state.h the callable.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_FUTURE_CORE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_FUTURE_CORE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/base/source_line.h"
#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/processor.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/outcome.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

class InputSlot;

// Tells apart the kinds of future that scheduler/ defines, without RTTI. The
// values are in scheduler/internal/pool/future_kind.h. Every other future has
// the kind zero.
enum class FutureKind : uint8_t;

// A reader that is called back when a future is ready, instead of blocking.
class Listener {
 public:
  // Runs on the thread that made `input` ready.
  virtual void OnReady(FutureCore& input) = 0;

 protected:
  ~Listener() = default;
};

// What an executor should count after FutureCore::Run.
enum class RunResult : uint8_t {
  kSucceeded,
  kFailed,
  // The executor counts nothing. Either the task is a job, which is counted
  // when it ends, or it is the library's own.
  kNotCounted,
};

// How much one future needs another that it is waiting for.
enum class Need : uint8_t {
  kRequired,
  kOptional,  // The waiting future may become ready without this one.
  kTrivial,   // This one's task takes no time, so a waiter may always run it.
};

// A future that another one is waiting for, as a waiting worker sees it.
struct Dependency {
  Ref<FutureCore> future;
  Need need = Need::kRequired;
};

// A future, as a dump of jobs shows it.
struct Description {
  // For example "a timer". It is empty if the future only passes on the result
  // of its dependencies, and is not worth showing.
  std::string what = {};
  SourceLine where = {};        // A coroutine's latest co_await.
  Ref<FutureCore> holder = {};  // The job that has what this future waits for.
  // Whether a thread is in the middle of a call that may make the future ready.
  // It then cannot be said to wait for its holder or its dependencies.
  bool settling = false;
  // Whether the future takes the place of a job that is not listed yet, since
  // its task has yet to return.
  bool stands_for_job = false;
};

class FutureCore : public Recycled {
 public:
  using Inputs = RecycledVector<Ref<FutureCore>>;
  using Dependencies = RecycledVector<Dependency>;

  // How many dependencies one call of ListDependencies should add at most.
  static constexpr size_t kDependencyBatch = 64;

  FutureCore(const FutureCore&) = delete;
  FutureCore& operator=(const FutureCore&) = delete;

  FutureWord& word() { return word_; }

  void AddRef() { word_.AddRef(); }
  void DropRef() {
    if (word_.DropRef()) delete this;
  }

  // --- For the reader ---

  bool IsReady() const { return word_.Load().ready(); }

  // Waits as Future::Get does, running the tasks that the future depends on.
  // Fails if the future could never become ready.
  absl::Status Await();

  // Waits without running any task. Returns whether the future became ready
  // before `deadline`.
  bool WaitUntil(Nanos deadline);

  // Cancels this future and all that it waits for. Returns whether that kept
  // the task from starting, or the coroutine from going on. See cancel.cc.
  bool Cancel(CancelMode mode = CancelMode::kFailAtOnce);

  // Cancels `futures` in one walk with kWaitForInputs, the last first.
  static void CancelTogether(Inputs futures);

  // Has `listener` called when the future is ready. Returns false instead if it
  // already is.
  [[nodiscard]] bool Listen(
      Listener& listener, ListenerRef reference = ListenerRef::kMayBeDropped) {
    reader_ = &listener;
    return !word_.MarkListened(reference).ready();
  }

  // Whether the reader has taken the result.
  bool read() const { return reader_ == this; }
  void MarkRead() { reader_ = this; }

  // True only for the unread future of a coroutine that succeeded before its
  // call returned, and that has a value but no driver, sink, metadata or
  // listener.
  bool ended_in_ramp() const { return reader_ == &word_; }

  // Called when the reader gives the future up without taking its result. The
  // result is discarded now, or as soon as it is ready.
  void Abandon() {
    if (IsReady() || word_.MarkAbandoned().ready()) return DiscardResult();
    OnAbandoned();
  }

  // Drops the reader's reference, and first abandons a result that is unread.
  DROVER_NOINLINE void ReleaseReader();

  // These may be called once the future is ready. If status() is OK, value()
  // points to a std::optional<T> that holds the value.
  const absl::Status& status() const { return outcome_.status; }
  virtual void* value() { return nullptr; }
  const ErrorSink* sink() const { return outcome_.sink.get(); }
  void set_sink(Ref<ErrorSink> sink) { outcome_.sink = std::move(sink); }
  Ref<ErrorSink> TakeSink() { return std::move(outcome_.sink); }
  Outcome TakeOutcome() {
    return {status().ok() ? absl::OkStatus()
                          : std::exchange(outcome_.status, absl::OkStatus()),
            TakeSink()};
  }

  // Reports any error that has not been taken, gives back a value that was lent
  // and not taken, and destroys the value. The destructor would be too late for
  // that, since a stale queue entry may keep the future alive for a long time.
  void DiscardResult();

  // Like DiscardResult, but reports nothing.
  void DiscardResultSilently() { DestroyValue(TakeOutcome().sink.get()); }

  // --- What the future waits for. Any thread may ask at any time. ---

  // Adds the futures that this one is waiting for, the most urgent first. Some
  // may already be ready. `cursor` starts at zero, and records the position
  // between calls, so that a long list can be read in batches. Returns whether
  // there are more. A future that gains dependencies calls
  // FutureWord::NotifyChanged.
  virtual bool ListDependencies(Dependencies& /*dependencies*/,
                                uint64_t& /*cursor*/) {
    return false;
  }

  // Called by a waiter for this future after each task that it has run. It may
  // run dependencies that the task has added, more cheaply than the waiter can.
  virtual void RunForks() {}

  // Adds the futures to cancel along with this one. It is called once.
  virtual void ListInputsToCancel(Inputs& /*inputs*/, CancelMode /*mode*/) {}

  // Whether Cancel is sure to make the future ready at once, or to find that
  // its result is about to be set.
  virtual bool cancels_promptly() const { return false; }

  // Says what the future stands for, in a dump of jobs.
  virtual Description Describe();

  // --- For executors ---

  bool IsQueuedOn(const ExecutorCore* executor) const {
    return word_.Load().queued() && word_.home() == executor;
  }

  // It frees no earlier metadata. The pointer is atomic because a coroutine
  // sets its metadata late, while other threads may be reading it through stale
  // queue entries.
  void set_metadata(MetadataPtr metadata) {
    // Release: pairs with the acquire in metadata().
    metadata_.store(metadata.release(), std::memory_order_release);
  }
  TaskMetadata* metadata() const {
    return metadata_.load(std::memory_order_acquire);
  }

  // Whether the task is past its deadline, by the clock of `host` if it has
  // one.
  bool Expired(const ExecutorCore* host) const {
    return metadata() != nullptr && PastDeadline(host);
  }

  // Whether the user was given a Future for this state.
  virtual bool has_reader() const { return true; }

  // Whether the result comes from code that the library cannot see.
  virtual bool is_promise() const { return false; }

  // Whether resuming this future takes a job out of PoolStats::suspended.
  virtual bool resumes_a_job() const { return true; }

  // The task's group, if the thread that submits the task is likely to wait for
  // that next. The group may be gone, so only compare the pointer.
  virtual const FutureCore* forked_by() const { return nullptr; }

  // Whether the task runs again and again until it is cancelled.
  virtual bool repeats() const { return false; }

  // Whether a pool may hand the unstarted task back to the user.
  virtual bool can_be_handed_back() const { return !repeats(); }

  // Whether other tasks are waiting to run inside this one.
  // HandBackInnerTasks moves those tasks to `tasks`.
  virtual bool has_inner_tasks() const { return false; }
  virtual void HandBackInnerTasks(std::vector<Task>& /*tasks*/) {}

  virtual FutureKind kind() const { return static_cast<FutureKind>(0); }

  // --- For the thread that has claimed the future ---

  // Runs the task. `counted` is false if `host` has already counted it in some
  // other way, in which case a job must not add itself to the statistics.
  virtual RunResult Run(ExecutorCore* host, bool counted);

  // Takes the place of Run for a resumption that its executor cannot run. It
  // makes the job end with `reason`, and runs none of the job's own code but
  // destructors.
  virtual void RunAborted(const Outcome& /*reason*/) {}

  // Complete, Fail, Drop and Publish each use up one reference.
  virtual void Complete();
  void Fail(Outcome error);

  // Claims the future and fails it, unless somebody else has claimed it.
  void Drop(Outcome error);

  void Settle(Outcome&& outcome);
  void Publish();

  // Starts to fetch the listener, if there is one, for a Publish that is soon
  // to follow. In a graph of futures another core has made the listener, and
  // fetching one after the other takes longer than all that they do.
  //
  // It reads `reader_`, so the future must be claimed by the caller, or be
  // waiting for the caller. Only a coroutine writes that field after listening,
  // and its cancellation leaves a waiting future unready.
  DROVER_ALWAYS_INLINE void PrefetchListener() const {
    if (!word_.Load().has_listener()) return;
    // Most listeners are futures too, with this base right after FutureCore.
    PrefetchAround(reader_, /*reach=*/sizeof(FutureCore));
  }

 protected:
  FutureCore() = default;
  virtual ~FutureCore() {
    if (TaskMetadata* const owned = metadata()) MetadataDeleter()(owned);
  }

  virtual absl::Status Call(ExecutorCore* /*host*/) { return absl::OkStatus(); }
  virtual void DestroyCallable() {}

  // Offers the value to `lender`, unless that is null, and destroys it.
  virtual void DestroyValue(ErrorSink* /*lender*/) {}

  // Called when the reader gives up a future that is not yet ready.
  virtual void OnAbandoned() {}

  // Called when the future is cancelled. It may run before, during or after any
  // other call, including Call.
  virtual void RequestStop() {}

  // Called at the end of a cancellation that left this future waiting for its
  // inputs, after all of those have been cancelled.
  virtual void AfterCancel() {}

  // Unlinks the task from whatever would have started it.
  virtual void Unlink() {}

  // These end a run in two steps. Run calls EndRun with the outcome. Complete
  // later calls AfterRun, and publishes the future if that returns true.
  virtual void EndRun(Outcome&& outcome) { Settle(std::move(outcome)); }
  virtual bool AfterRun() { return true; }

  // For the constructor of a future that has no reader but `listener`.
  void InitListener(Listener& listener) {
    reader_ = &listener;
    word_.InitListened();
  }

  void MarkEndedInRamp() { reader_ = &word_; }

  // Calls Call with the task's context installed, inside a RunScope of `kind`.
  Outcome CallInScope(ExecutorCore* host, RunScope::Kind kind);

  // Gives an `error` from Call its sink, unless it only answers a cancellation.
  Outcome FailureOfRun(absl::Status error, ExecutorCore* host);

  // Makes `listener` listen to `input` on behalf of this future, which is
  // already claimed. Stores `input` in `slot` for cancellers and waiters to
  // find, and cancels it if this future is cancelled. Returns as Listen does.
  // The input must stay in the slot until `listener` is called.
  [[nodiscard]] bool ListenTo(Ref<FutureCore> input, InputSlot& slot,
                              Listener& listener);

  // What Settle stores. The thread that has claimed the future may write it.
  Outcome& outcome() { return outcome_; }

 private:
  static void NotifyReader(FutureCore& future);
  static void CallListener(FutureCore& future);

  bool CancelBefore(Inputs& stack, CancelMode mode);
  bool PastDeadline(const ExecutorCore* host) const;

  FutureWord word_;
  Outcome outcome_;
  // Points to the Listener, if any, or to `this` once the result has been read.
  // MarkListened publishes the Listener to the thread that will call it. Before
  // either, it is null, or points to `word_` for ended_in_ramp().
  void* reader_ = nullptr;
  Atomic<TaskMetadata*> metadata_{nullptr};  // Owned.
};

// Returns `future` as a `T`, or null if its kind is not T::kKind.
template <class T>
T* FutureCast(FutureCore* future) {
  return future != nullptr && future->kind() == T::kKind
             ? static_cast<T*>(future)
             : nullptr;
}

// Whether other threads may already be using a new future.
enum class Sharing : uint8_t { kShared, kNotYet };

void NoteStartedByCoroutine(FutureCore& future, Sharing sharing);

// Must be called for each new future that users' code asks for. If that code is
// a coroutine, the future joins its HeldFutures, so that cancelling the
// coroutine cancels the future and waits for it.
inline void NoteStarted(FutureCore& future,
                        Sharing sharing = Sharing::kShared) {
  if (RunScope::InnermostIs(RunScope::Kind::kCoroutine)) [[unlikely]] {
    NoteStartedByCoroutine(future, sharing);
  }
}

// The error of a task that was cancelled, or destroyed without being run.
absl::Status CancelledBeforeStart();

absl::Status ExpiredError();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_FUTURE_CORE_H_
