// The future of a coroutine.
//
// The first run of a coroutine's body is part of its ramp, which is the code
// that its caller runs. Most coroutines that are called often end there,
// without ever suspending, and this class is all that they need. The first time
// that one needs more, it gets a CoroutineDriver.
//
// Invariant: a coroutine that has no driver is in its ramp, or is ready.

#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_COROUTINE_CORE_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_COROUTINE_CORE_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/coroutine/coroutine_driver.h"
#include "drover/runtime/internal/coroutine/held_futures.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

class CoroutineCore : public FutureCore {
 public:
  // The innermost coroutine on this thread's stack. There must be one. Its
  // scope may not be the innermost, since its body may have a
  // BackendThreadScope.
  static CoroutineCore& Running() {
    const RunScope* scope = this_thread.running;
    while (scope->kind() != RunScope::Kind::kCoroutine) scope = scope->outer();
    return *static_cast<CoroutineCore*>(scope->future());
  }

  // Prepares for the ramp to go on into the body. Returns false if the stack is
  // too deep for that, in which case the coroutine must suspend.
  // `first_awaiter` is for RampGuard::Engage.
  bool TryEnterFromRamp(void* first_awaiter) {
    first_awaiter_ = first_awaiter;
    if (this_thread.nesting + 1 >= kMaxNesting && !StackIsMostlyFree())
        [[unlikely]] {
      calling_job_ = nullptr;
      runner_ = nullptr;
      return false;
    }
    calling_job_ = FindCallingJob();
    ++this_thread.nesting;
    std::construct_at(&ramp_scope_, this, RunScope::CurrentExecutor(),
                      RunScope::CurrentMetadata(), RunScope::Kind::kCoroutine);
    runner_ = &this_thread;
    return true;
  }

  // Makes the future ready, for a body that has ended. Returns false if there
  // is more to do, for which the coroutine must tell its driver and suspend. A
  // body that has failed always has a driver.
  bool TryEndInRamp() {
    if (has_driver() || !pending_.empty() ||
        !word().TryMarkReadyUnshared(/*resumable=*/true)) [[unlikely]] {
      return false;
    }
    MarkEndedInRamp();
    std::destroy_at(&ramp_scope_);
    --this_thread.nesting;
    return true;
  }

  // These two are for the thread that is running the coroutine.
  bool has_driver() const {
    return has_driver_.load(std::memory_order_relaxed);
  }
  CoroutineDriver& driver() {
    if (!has_driver()) MakeDriver();
    return driver_;
  }

  bool cancelled() { return word().Load().cancelled(); }

  // Whether a co_await must suspend although its operand is ready.
  //
  // Nobody can cancel a coroutine that is in its ramp, since its future has not
  // been returned. So it suspends if the job that has called it is cancelled,
  // or its pool is stopped, and the cancellation then finds it.
  DROVER_INLINE_WHOLE bool must_suspend() {
    if (calling_job_ == nullptr) return cancelled();
    const ExecutorCore* const executor = ramp_scope_.executor();
    if (executor != nullptr && (calling_job_->word().Load().cancelled() ||
                                executor->halted())) [[unlikely]] {
      return true;
    }
    return false;
  }

  // Notes a future that the coroutine's code has made, on any thread.
  void AddHeld(FutureCore& future, Sharing sharing);

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) final;
  void ListInputsToCancel(Inputs& inputs, CancelMode mode) final;
  Description Describe() final;
  RunResult Run(ExecutorCore* host, bool counted) final;
  void RunAborted(const Outcome& reason) final;
  void Complete() final;

 protected:
  CoroutineCore() { word().InitResumable(); }
  ~CoroutineCore() override {
    if (has_driver()) DestroyDriver();
  }

 private:
  friend class CoroutineDriver;

  // Returns the innermost job on the stack that has a Future to cancel it by,
  // if that has called this coroutine, directly or through others. Otherwise
  // returns this.
  FutureCore* FindCallingJob() {
    if (RunScope::InnermostIs(RunScope::Kind::kCoroutine)) [[likely]] {
      CoroutineCore& caller = Running();
      return caller.calling_job_ != nullptr ? caller.calling_job_ : &caller;
    }
    return RunScope::InnermostIs(RunScope::Kind::kJob)
               ? this_thread.running->future()
               : this;
  }

  void MakeDriver();
  void DestroyDriver();

  // Returns the driver, or null, for a thread that is not running the
  // coroutine.
  CoroutineDriver* PeekDriver();

  // The futures that were made for the coroutine outside its body.
  PendingFutures pending_;
  Atomic<bool> has_driver_{false};

  // The rest is left uninitialised until TryEnterFromRamp, or until it is
  // needed.

  // The thread that is running the body, if any. Other threads read this only
  // in branches of a Join that the body has called.
  const ThreadContext* runner_;
  // What FindCallingJob gave, or null once the coroutine has suspended.
  FutureCore* calling_job_;
  void* first_awaiter_;
  union {
    RunScope ramp_scope_;  // It lives while the ramp runs the body.
  };
  union {
    CoroutineDriver driver_;
  };
};

// The future of a coroutine that returns a Future<T>.
template <class T>
class CoroutineState final : public WithValueStorage<CoroutineCore, T> {
 public:
  DROVER_FLATTEN ~CoroutineState() override = default;

  // Returns `future` as this type if it ended_in_ramp() and has no reference
  // but the reader's. Otherwise returns null, as it does for an over-aligned
  // type, whose memory is not recycled.
  static CoroutineState* IfEndedInRamp(FutureCore& future) {
    if (alignof(CoroutineState) > __STDCPP_DEFAULT_NEW_ALIGNMENT__ ||
        !future.ended_in_ramp() || !future.word().has_one_reference())
        [[unlikely]] {
      return nullptr;
    }
    return static_cast<CoroutineState*>(&future);
  }

  // A quicker DropRef for such a future, in which only the value needs to be
  // destroyed.
  DROVER_INLINE_WHOLE void Free() {
    std::destroy_at(&value_);
    Recycled::operator delete(this, sizeof(CoroutineState));
  }

  using CoroutineState::WithValueStorage::value_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_COROUTINE_CORE_H_
