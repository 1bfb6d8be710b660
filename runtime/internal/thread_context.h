#ifndef DROVER_RUNTIME_INTERNAL_THREAD_CONTEXT_H_
#define DROVER_RUNTIME_INTERNAL_THREAD_CONTEXT_H_

#include <utility>

#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/event_count.h"
#include "drover/runtime/internal/intrusive_list.h"
#include "drover/runtime/internal/spinner.h"

namespace drover::internal {

class ExecutorCore;
class FutureCore;
class RunScope;

// Work that is as good as started, but that this thread has put off until its
// stack is shallower.
class Deferred : public ListLink<Deferred> {
 public:
  virtual void Start() = 0;

 protected:
  ~Deferred() = default;
};

// What futures need to know about the calling thread.
struct ThreadContext {
  // `home`, if the running task is one of that executor's.
  ExecutorCore* Own(const ExecutorCore* home) const {
    return home == executor ? executor : home == strand ? strand : nullptr;
  }

  // Must precede any wait, which might be for this very work.
  void StartDeferred() {
    while (Deferred* const next = deferred.front()) {
      deferred.Remove(*next);
      next->Start();
    }
  }

  ExecutorCore* executor = nullptr;  // Whose worker this thread is.
  ExecutorCore* strand = nullptr;    // Whose turn it is taking, on that one.
  ExecutorCore* manual = nullptr;    // The latest ManualExecutor that it made.
  const RunScope* running = nullptr;
  FutureCore* posting = nullptr;  // See Continuation::Advance.
  int waits = 0;                  // WaitScopes on the stack.
  int coroutine_depth = 0;
  IntrusiveList<Deferred> deferred;
  Spinner spinner;
};

// Visible, so that all shared objects in a process agree on it.
[[gnu::visibility(
    "default")]] inline constinit thread_local ThreadContext this_thread;

// EventCount::Wait, after a spin if those have lately paid off on this thread.
inline void SpinThenWait(const EventCount& event, EventCount::Ticket ticket,
                         Nanos deadline) {
  if (!this_thread.spinner.SpinUntil([&] { return event.Notified(ticket); })) {
    event.Wait(ticket, deadline);
  }
}

// Around a wait that may run tasks. A test's thread stands in for the worker
// that its ManualExecutor does not have, and coroutines start afresh, since
// those further down the stack will not suspend for them.
class WaitScope {
 public:
  WaitScope() {
    if (outer_ == nullptr) this_thread.executor = this_thread.manual;
    ++this_thread.waits;
    this_thread.StartDeferred();
  }
  WaitScope(const WaitScope&) = delete;
  WaitScope& operator=(const WaitScope&) = delete;
  ~WaitScope() {
    this_thread.executor = outer_;
    this_thread.coroutine_depth = depth_;
    --this_thread.waits;
  }

 private:
  ExecutorCore* const outer_ = this_thread.executor;
  const int depth_ = std::exchange(this_thread.coroutine_depth, 0);
};

// Marks a future whose own code is on this thread's stack, so that waiting for
// it can be refused.
class RunScope {
 public:
  explicit RunScope(FutureCore* future)
      : future_(future), outer_(this_thread.running) {
    this_thread.running = this;
  }
  RunScope(const RunScope&) = delete;
  RunScope& operator=(const RunScope&) = delete;
  ~RunScope() { this_thread.running = outer_; }

  FutureCore* future() const { return future_; }
  const RunScope* outer() const { return outer_; }

  static bool Contains(const FutureCore* future) {
    const RunScope* scope = this_thread.running;
    while (scope != nullptr && scope->future_ != future) scope = scope->outer_;
    return scope != nullptr;
  }

 private:
  FutureCore* const future_;
  const RunScope* const outer_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_THREAD_CONTEXT_H_
