#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_CORE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_CORE_H_

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_word.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/sync.h"

namespace drover::internal {

class GroupTask;
class InputSlot;
class Timer;

// Whether an error is worth telling the error handler about if nobody reads it.
// What the user asked for, such as a cancellation, is not.
enum class IfUnread : uint8_t { kIgnore, kReport };

// How something ended, and whom to tell if that is an error nobody reads.
struct Outcome {
  void ReportUnread() const {
    if (if_unread == IfUnread::kReport) ReportError(reporter.get(), status);
  }

  absl::Status status = {};
  IfUnread if_unread = IfUnread::kIgnore;
  Ref<ExecutorCore> reporter = {};
};

// A reader of a future that is not a thread.
class Listener {
 public:
  // If this settles another future, returns that one and a reference to it, for
  // the caller to publish. So a chain of any length takes constant stack.
  virtual FutureCore* OnReady(FutureCore& input) = 0;

 protected:
  ~Listener() = default;
};

// The state that a Future shares with whatever produces its result. Holder
// adds the value, and the templates in future_state.h the callable.
//
// It starts with two references: the reader's, held by the Future, and the
// producer's, held by a Task, a timer wheel, a Promise or an input.
class FutureCore {
 public:
  using Inputs = std::vector<Ref<FutureCore>>;
  enum class Purpose : uint8_t { kHelp, kCancel };

  FutureCore(const FutureCore&) = delete;
  FutureCore& operator=(const FutureCore&) = delete;

  FutureWord& word() { return word_; }

  void AddRef() { word_.AddRef(); }
  void DropRef() {
    if (word_.DropRef()) delete this;
  }

  // --- For the reader ---

  bool IsReady() const { return word_.Load().ready(); }

  // Waits until the future is ready, running its task or those of its inputs if
  // they are queued on the calling worker's pool. Fails if it would never be.
  absl::Status Await();

  // Waits and runs nothing.
  bool WaitUntil(Nanos deadline);

  // Whether the task is waiting in the calling worker's pool, and running it if
  // so.
  bool IsQueuedHere() const;
  void RunIfQueuedHere();

  // Below a future that is claimed, whose frame or captures the inputs may be
  // using, cancelling is `patient`: no future is ready before its inputs are.
  bool Cancel(bool patient = false);

  // Has `listener` called when the future is ready. Returns false instead if it
  // already is.
  [[nodiscard]] bool Listen(Listener& listener);

  // Whether the reader has taken the result.
  bool read() const { return read_; }
  void MarkRead() { read_ = true; }

  // The reader leaves without the result.
  void Abandon();

  // The future is ready and nobody will read it.
  virtual void OnUnread();

  // Once ready: the error, or else the value, as a std::optional<T>.
  absl::Status& status() { return status_; }
  virtual void* value() = 0;
  Outcome TakeOutcome();

  // Adds the futures that this one is waiting for. Some may be ready.
  virtual void CollectInputs(Inputs& /*inputs*/, Purpose /*purpose*/) {}

  // --- For executors ---

  // The executor that the task was last given to. It may be dead.
  const ExecutorCore* home() const {
    return home_.load(std::memory_order_relaxed);
  }
  void set_home(ExecutorCore* home) {
    // Relaxed: published by the next change to the word.
    home_.store(home, std::memory_order_relaxed);
  }

  // Marks the task as waiting in `home`, whose workers may then run it in
  // Await.
  void Enqueue(ExecutorCore* home, bool local) {
    set_home(home);
    word_.Enqueue(local);
  }

  // For a waiter that has `seen` the task queued and unclaimed. If it succeeds
  // it gives the caller a reference, as the queue keeps its own with the stale
  // entry.
  bool ClaimQueued(FutureWord::Snapshot seen) {
    if (!word_.ClaimQueued(seen)) return false;
    AddRef();
    return true;
  }

  // Only before the future is shared.
  void Enclose(EnvelopePtr envelope) { envelope_ = std::move(envelope); }
  Envelope* envelope() const { return envelope_.get(); }

  // Whether the task is past its deadline, by the clock of `host` if it has
  // one.
  bool Expired(const ExecutorCore* host) const {
    return envelope_ != nullptr && EnvelopeExpired(host);
  }

  // Whether the task runs until it is cancelled.
  virtual bool periodic() const { return false; }

  virtual Timer* as_timer() { return nullptr; }
  virtual GroupTask* as_group_task() { return nullptr; }

  // The thread that has claimed the future calls Run and then Complete, or only
  // Fail. In between, a pool frees the task's room. Complete and Fail use up
  // one reference.

  // Runs the callable and destroys it. Returns whether it succeeded.
  virtual bool Run(ExecutorCore* host);
  virtual void Complete();
  void Fail(absl::Status error, IfUnread if_unread = IfUnread::kIgnore,
            ExecutorCore* host = nullptr);

  // Fail, if the future is still unclaimed. Uses up one reference either way.
  void Drop(absl::Status error, IfUnread if_unread = IfUnread::kIgnore,
            ExecutorCore* host = nullptr);

  // For the claimer: stores the outcome, and lets go of the callable and the
  // inputs. Publish, which uses up a reference, then makes the future ready.
  void Settle(Outcome outcome);
  void Publish();

 protected:
  FutureCore() = default;
  virtual ~FutureCore() = default;

  virtual absl::Status Call(ExecutorCore* /*host*/) { return absl::OkStatus(); }
  virtual void DestroyCallable() {}

  // The future is being cancelled. There is no order with anything else.
  virtual void RequestStop() {}

  // Unlinks the task from whatever would have started it.
  virtual void Detach() {}

  // The two halves of ending a run. The second returns whether to publish.
  virtual void EndRun(Outcome outcome) { Settle(std::move(outcome)); }
  virtual bool AfterRun() { return true; }

  // Whether cancelling it while it waits for an input keeps it from going on.
  virtual bool resumable() const { return false; }

  // Call, with this future marked as running on this thread.
  Outcome CallInScope(ExecutorCore* host);

  // Listen, for a future that is claimed and now has to wait for `input`.
  [[nodiscard]] bool ListenTo(const Ref<FutureCore>& input, InputSlot& slot,
                              Listener& listener);

 private:
  // The calling worker's executor, if the task was `seen` waiting there.
  ExecutorCore* OwnQueueOf(FutureWord::Snapshot seen) const;
  bool WaitForChange(FutureWord::Snapshot seen, Nanos deadline);
  bool EnvelopeExpired(const ExecutorCore* host) const;

  FutureWord word_;
  IfUnread if_unread_ = IfUnread::kIgnore;
  bool read_ = false;
  absl::Status status_;
  Atomic<ExecutorCore*> home_{nullptr};
  Listener* listener_ = nullptr;  // Published by MarkListened.
  Ref<ExecutorCore> reporter_;    // Set only with an error.
  EnvelopePtr envelope_;
};

// The error of a task that was cancelled, or destroyed without being run.
absl::Status CancelledBeforeStart();

absl::Status ExpiredError();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_CORE_H_
