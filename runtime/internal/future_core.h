#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_CORE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_CORE_H_

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_word.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/sync.h"

namespace drover::internal {

class Continuation;
class GroupTask;

// Whether an error is worth telling the error handler about if nobody reads it.
// What the user asked for, such as a cancellation, is not.
enum class IfUnread : uint8_t { kIgnore, kReport };

// The state that a Future shares with its task, apart from the callable and the
// value, which FutureState adds in the same allocation.
//
// It starts with two references: the reader's, held by the Future, and the
// producer's, held by the Task, the timer heap or the future it continues.
class FutureCore {
 public:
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
  bool IsQueuedHere() const { return IsQueuedHere(word_.Load()); }
  void RunIfQueuedHere();

  bool Cancel();

  // The reader leaves without the result.
  void Abandon();

  // Once ready: the error, or else the value, as a std::optional<T>.
  absl::Status& status() { return status_; }
  virtual void* value() = 0;

  // --- For executors ---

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

  // The time before which the task must not start. Guarded by its pool.
  virtual Nanos due() const { return 0; }

  // Whether the task runs until it is cancelled.
  virtual bool periodic() const { return false; }

  virtual GroupTask* as_group_task() { return nullptr; }

  // The thread that has claimed the future calls Run and then Complete, or only
  // Fail. In between, a pool frees the task's room. Complete and Fail use up
  // one reference.

  // Runs the callable and destroys it. Returns whether it succeeded.
  virtual bool Run(ExecutorCore* host);
  virtual void Complete() { Publish(); }
  void Fail(absl::Status error, IfUnread if_unread = IfUnread::kIgnore,
            ExecutorCore* host = nullptr);

  // Fail, if the future is still unclaimed. Uses up one reference either way.
  void Drop(absl::Status error, IfUnread if_unread = IfUnread::kIgnore,
            ExecutorCore* host = nullptr);

 protected:
  FutureCore() = default;
  virtual ~FutureCore() = default;

  virtual absl::Status Call(ExecutorCore* host) = 0;
  virtual void DestroyCallable() = 0;
  virtual void RequestStop() = 0;

  // The future that this one continues, if any. It may be ready.
  virtual Ref<FutureCore> input() { return {}; }

  // Unlinks the task from whatever would have started it, and returns input().
  virtual Ref<FutureCore> Detach() { return {}; }

  // The future is ready and its reader has left.
  virtual void OnUnread();
  IfUnread if_unread() const { return if_unread_; }

  // Whether `error` is only the task's answer to a stop request.
  bool AnswersStop(const absl::Status& error, const ExecutorCore* host) const;

 private:
  friend class Continuation;

  absl::Status AwaitAsRunner();
  bool WaitForChange(FutureWord::Snapshot seen, Nanos deadline);
  void SetError(absl::Status error, IfUnread if_unread, ExecutorCore* host);
  Ref<FutureCore> Dismantle();
  void Publish();
  bool IsQueuedHere(FutureWord::Snapshot seen) const;

  FutureWord word_;
  IfUnread if_unread_ = IfUnread::kIgnore;
  absl::Status status_;
  // The executor that the task was last given to. Only ever compared.
  Atomic<ExecutorCore*> home_{nullptr};
  Continuation* continuation_ = nullptr;  // Published by MarkContinued.
  Ref<ExecutorCore> reporter_;            // Set only with an error.
};

// The error of a task that was cancelled, or destroyed without being run.
absl::Status CancelledBeforeStart();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_CORE_H_
