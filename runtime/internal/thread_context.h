#ifndef DROVER_RUNTIME_INTERNAL_THREAD_CONTEXT_H_
#define DROVER_RUNTIME_INTERNAL_THREAD_CONTEXT_H_

#include "drover/runtime/internal/spinner.h"

namespace drover::internal {

class ExecutorCore;
class FutureCore;
class RunScope;

// What futures need to know about the calling thread.
struct ThreadContext {
  ExecutorCore* executor = nullptr;  // Whose worker this thread is.
  const RunScope* running = nullptr;
  FutureCore* posting = nullptr;  // See Continuation::Advance.
  Spinner spinner;
};

// Visible, so that all shared objects in a process agree on it.
[[gnu::visibility(
    "default")]] inline constinit thread_local ThreadContext this_thread;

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
