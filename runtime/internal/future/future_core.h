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
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/outcome.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

class InputSlot;

// Tells apart the kinds of future that a higher layer defines, without RTTI.
// That layer also defines the values. Zero is for all others.
enum class FutureKind : uint8_t;

// A reader of a future that is not a thread.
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
  kNotCounted,  // It is a job, which is counted when it ends, or no user task.
};

// How much one future needs another that it is waiting for.
enum class Need : uint8_t {
  kRequired,
  kOptional,  // The first may become ready without it.
  kTrivial,   // Its task takes no time, so it is always worth running.
};

// A future that another one is waiting for, as a waiting worker sees it.
struct Dependency {
  Ref<FutureCore> future;
  Need need = Need::kRequired;
};

class FutureCore {
 public:
  using Inputs = std::vector<Ref<FutureCore>>;
  using Dependencies = std::vector<Dependency>;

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

  // Future::Get's wait. Fails if the future would never be ready.
  absl::Status Await();

  // Waits and runs nothing.
  bool WaitUntil(Nanos deadline);

  // Cancels this future and all that it waits for. Returns whether that kept
  // the task from starting, or the coroutine from going on. See cancel.cc.
  bool Cancel(CancelMode mode = CancelMode::kFailAtOnce);

  // Cancels `futures` in one walk with kWaitForInputs, the last first.
  static void CancelTogether(Inputs futures);

  // Has `listener` called when the future is ready. Returns false instead if it
  // already is.
  [[nodiscard]] bool Listen(Listener& listener) {
    reader_ = &listener;
    return !word_.MarkListened().ready();
  }

  // Whether the reader has taken the result.
  bool read() const { return reader_ == this; }
  void MarkRead() { reader_ = this; }

  // The reader leaves without the result.
  void Abandon() {
    if (IsReady() || word_.MarkAbandoned().ready()) DiscardResult();
  }

  // Once ready: the error, or else the value, as a std::optional<T>.
  const absl::Status& status() const { return outcome_.status; }
  virtual void* value() { return nullptr; }
  Outcome TakeOutcome() { return std::exchange(outcome_, {}); }

  // Reports what is left of the outcome, and destroys the value. That cannot be
  // left to the destructor, since a stale entry may keep the future for long.
  void DiscardResult();

  // --- What the future waits for. Any thread may ask at any time. ---

  // Adds the futures that this one is waiting for, the most urgent first. Some
  // may be ready. `cursor` starts at zero, and lets a future with many give
  // each only once. Returns whether there are more. A future that gains
  // dependencies calls FutureWord::NotifyChanged.
  virtual bool ListDependencies(Dependencies& /*dependencies*/,
                                uint64_t& /*cursor*/) {
    return false;
  }

  // Adds the futures to cancel along with this one. It is called once.
  virtual void ListInputsToCancel(Inputs& /*inputs*/, CancelMode /*mode*/) {}

  // --- For executors ---

  bool IsQueuedOn(const ExecutorCore* executor) const {
    return word_.Load().queued() && word_.home() == executor;
  }

  // At most once. A coroutine does this while stale entries may be reading.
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

  // Whether anybody was given a Future for it.
  virtual bool has_reader() const { return true; }

  // Whether the result comes from code that the library cannot see.
  virtual bool is_promise() const { return false; }

  // Whether resuming it takes a job out of PoolStats::suspended.
  virtual bool resumes_a_job() const { return true; }

  // Whether the task runs again and again until it is cancelled.
  virtual bool repeats() const { return false; }

  // Whether a pool may hand the unstarted task back to the user.
  virtual bool can_be_handed_back() const { return !repeats(); }

  // Whether other tasks wait to run inside this one, and handing those back.
  virtual bool has_inner_tasks() const { return false; }
  virtual void HandBackInnerTasks(std::vector<Task>& /*tasks*/) {}

  virtual FutureKind kind() const { return {}; }

  // --- For the thread that has claimed the future ---

  // `counted` is false if `host` has counted the task in some other way, so
  // that a job must not count itself.
  virtual RunResult Run(ExecutorCore* host, bool counted);

  // Takes the place of Run for a resumption that its executor cannot run. It
  // makes the job end with `reason`, and runs none of the job's own code but
  // destructors.
  virtual void RunAborted(Outcome /*reason*/) {}

  // Complete, Fail, Drop and Publish each use up one reference.
  virtual void Complete();
  void Fail(Outcome error);

  // Claims the future and fails it, unless somebody else has claimed it.
  void Drop(Outcome error);

  void Settle(Outcome outcome);
  void Publish();

 protected:
  FutureCore() = default;
  virtual ~FutureCore();

  virtual absl::Status Call(ExecutorCore* /*host*/) { return absl::OkStatus(); }
  virtual void DestroyCallable() {}
  virtual void DestroyValue() {}

  // The future is being cancelled. There is no order with anything else.
  virtual void RequestStop() {}

  // A walk that left this future waiting for its inputs has reached its end.
  virtual void AfterCancel() {}

  // Unlinks the task from whatever would have started it.
  virtual void Unlink() {}

  // The two halves of ending a run. The second returns whether to publish.
  virtual void EndRun(Outcome outcome) { Settle(std::move(outcome)); }
  virtual bool AfterRun() { return true; }

  // Call, in the task's context and with a RunScope of that kind.
  Outcome CallInScope(ExecutorCore* host, RunScope::Kind kind);

  // Listen, for a future that is claimed and now has to wait for `input`.
  [[nodiscard]] bool ListenTo(const Ref<FutureCore>& input, InputSlot& slot,
                              Listener& listener);

 private:
  static void NotifyReader(FutureCore& future);

  bool CancelBefore(Inputs& stack, CancelMode mode);
  bool PastDeadline(const ExecutorCore* host) const;

  FutureWord word_;
  Outcome outcome_;
  // The Listener, which MarkListened publishes, or `this` once it is read.
  void* reader_ = nullptr;
  Atomic<TaskMetadata*> metadata_{nullptr};  // Owned.
};

// `future` as a `T`, which has a constant kKind. Null if it is no such thing.
template <class T>
T* FutureCast(FutureCore* future) {
  return future != nullptr && future->kind() == T::kKind
             ? static_cast<T*>(future)
             : nullptr;
}

void NoteStartedByCoroutine(FutureCore& future);

// For a new future that users' code has asked for. A coroutine that did so
// holds it, and if cancelled will cancel it and wait for it.
inline void NoteStarted(FutureCore& future) {
  if (RunScope::InnermostIs(RunScope::Kind::kCoroutine)) [[unlikely]] {
    NoteStartedByCoroutine(future);
  }
}

// The error of a task that was cancelled, or destroyed without being run.
absl::Status CancelledBeforeStart();

absl::Status ExpiredError();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_FUTURE_CORE_H_
