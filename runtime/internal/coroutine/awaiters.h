// What the compiler needs to make a coroutine of a function that returns a
// Future.

#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_AWAITERS_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_AWAITERS_H_

#include <concepts>
#include <coroutine>
#include <cstddef>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/source_line.h"
#include "drover/runtime/internal/coroutine/await_result.h"
#include "drover/runtime/internal/coroutine/coroutine_core.h"
#include "drover/runtime/internal/coroutine/foreign_awaitable.h"
#include "drover/runtime/internal/coroutine/frame_memory.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/executor_ref.h"

namespace drover::internal {

// The types that ResumeOn, ReturnIfError and Sleep return, in that order.
struct [[nodiscard]] ResumeOnAwaitable {
  ExecutorRef executor;
};
struct [[nodiscard]] ReturnIfErrorAwaitable {
  absl::Status status;
};
struct [[nodiscard]] MustSucceedAwaitable {
  Future<void> future;  // If it fails, so does the coroutine.
};

// Waits until `future` is ready, and leaves its result unread. If the coroutine
// is cancelled after that, a value that was lent to the future still goes back.
struct [[nodiscard]] ReadyAwaitable {
  FutureCore* future;  // Null if there is nothing to wait for.
};

template <class T>
ReadyAwaitable UntilReady(const Future<T>& future) {
  return {future.IsReady() ? nullptr : FutureAccess::Peek(future)};
}

// The awaiter of initial_suspend, which launches the coroutine. It must stay
// empty, since RampGuard relies on that to know where in the frame it lies.
struct InitialAwaiter : std::suspend_always {
  // Not inlined, since the frame may be gone when Launch returns.
  template <class Promise>
  DROVER_NOINLINE void await_suspend(
      std::coroutine_handle<Promise> frame) noexcept {
    CoroutineCore& core = frame.promise().core();
    if (DROVER_COMPILER_COUNTS_FRAME_REFERENCES) {
      core.ramp().Engage(frame, this, DROVER_OPTIMIZED);
    }
    core.Launch(frame);
  }
};

struct SuspendIf : std::suspend_always {
  bool await_ready() const noexcept { return !condition; }

  bool condition;
};

// Its members are inlined by force, since compilers take the body of a
// coroutine for too large to inline anything into.
template <class T>
class FutureAwaiter {
 public:
  DROVER_ALWAYS_INLINE FutureAwaiter(CoroutineCore& core, Future<T>&& future,
                                     SourceLine where)
      : core_(core), future_(std::move(future)), where_(where) {}
  FutureAwaiter(FutureAwaiter&&) = default;
  DROVER_ALWAYS_INLINE ~FutureAwaiter() = default;

  DROVER_ALWAYS_INLINE bool await_ready() const {
    return future_.IsReady() && !core_.cancelled();
  }

  void await_suspend(std::coroutine_handle<> /*frame*/) const {
    core_.NoteSuspension(where_);
    if (core_.cancelled() && future_.IsReady()) return;
    core_.ResumeAfter(*FutureAccess::Peek(future_));
  }

  DROVER_FLATTEN AwaitResultOf<T> await_resume() {
    FutureCore* const ready = FutureAccess::Peek(future_);
    if (ready == nullptr || ready->read() || !ready->status().ok() ||
        (ready->sink() != nullptr && ready->sink()->has_errors()))
        [[unlikely]] {
      return ResumeWithErrors();
    }
    ready->MarkRead();
    AwaitedOutcome* lent = nullptr;
    if (ready->sink() != nullptr) {
      lent = &awaited_.emplace();
      lent->outcome.sink = ready->TakeSink();
    }
    return MakeAwaitResult<T>(MakeResult<T>(absl::OkStatus(), *ready), lent);
  }

 private:
  DROVER_NOINLINE AwaitResultOf<T> ResumeWithErrors() {
    Outcome& outcome = awaited_.emplace().outcome;
    ResultOf<T> result = FutureAccess::Read(future_, outcome);
    if (!outcome.sink) return MakeAwaitResult<T>(std::move(result), nullptr);
    awaited_->errors = ErrorsIn(result);
    if (!result.ok()) {
      core_.NoteError(outcome);
    } else {
      core_.NoteInnerErrors(outcome.sink, awaited_->errors);
    }
    return MakeAwaitResult<T>(std::move(result), &*awaited_);
  }

  CoroutineCore& core_;
  Future<T> future_;
  SourceLine where_;
  std::optional<AwaitedOutcome> awaited_;  // Only if the result has a sink.
};

template <class T>
class PromiseBase {
 public:
  static void* operator new(size_t size) { return FrameMemory::Allocate(size); }
  static void operator delete(void* frame) { FrameMemory::Free(frame); }

  ~PromiseBase() {
    if (DROVER_COMPILER_COUNTS_FRAME_REFERENCES) {
      core_->ramp().OnPromiseDestroyed();
    }
  }

  CoroutineCore& core() const { return *core_; }

  Future<T> get_return_object() { return FutureAccess::Adopt<T>(core_); }

  InitialAwaiter initial_suspend() { return {}; }

  // The status is final only here, since destroying the locals may throw.
  auto final_suspend() noexcept {
    core_->Finish(status_);
    return std::suspend_always();
  }

  void unhandled_exception() {
#ifdef __cpp_exceptions
    status_ = CatchAsStatus([]() -> absl::Status { throw; });
#endif
  }

  template <class U>
  FutureAwaiter<U> await_transform(Future<U>&& future,
                                   SourceLine where = SourceLine::Current()) {
    return {*core_, std::move(future), where};
  }

  template <class U>
  FutureAwaiter<U> await_transform(Future<U>& future,
                                   SourceLine where = SourceLine::Current()) {
    return {*core_, std::move(future), where};
  }

  template <class U>
  FutureAwaiter<U> await_transform(const SharedFuture<U>& shared,
                                   SourceLine where = SourceLine::Current()) {
    return {*core_, shared.GetFuture(), where};
  }

  SuspendIf await_transform(ReadyAwaitable ready,
                            SourceLine where = SourceLine::Current()) {
    if (ready.future == nullptr) return {{}, false};
    core_->NoteSuspension(where);
    core_->ResumeAfter(Ref<FutureCore>::Share(ready.future),
                       /*must_succeed=*/false);
    return {{}, true};
  }

  SuspendIf await_transform(const ResumeOnAwaitable& move,
                            SourceLine where = SourceLine::Current()) {
    core_->NoteSuspension(where);
    return {{}, core_->ResumeOn(*move.executor)};
  }

  std::suspend_always await_transform(
      MustSucceedAwaitable&& required,
      SourceLine where = SourceLine::Current()) {
    core_->NoteSuspension(where);
    core_->ResumeAfter(TakeCore(std::move(required.future)),
                       /*must_succeed=*/true);
    return {};
  }

  SuspendIf await_transform(const ReturnIfErrorAwaitable& check) {
    if (!check.status.ok()) core_->Finish(check.status);
    return {{}, !check.status.ok()};
  }

  template <ForeignAwaitable A>
  ForeignAwaiter<A> await_transform(A&& awaitable,
                                    SourceLine where = SourceLine::Current()) {
    core_->NoteSuspension(where);
    return {*core_, std::forward<A>(awaitable)};
  }

 protected:
  struct State final : WithValueStorage<CoroutineCore, T> {
    using State::WithValueStorage::value_;
  };

  State* const core_ = new State;
  absl::Status status_;
};

template <class T>
struct CoroutinePromise : PromiseBase<T> {
  DROVER_ALWAYS_INLINE void return_value(absl::StatusOr<T> result) {
    if (!result.ok()) {
      this->status_ = std::move(result).status();
    } else {
      if (this->core_->has_inner_errors()) {
        this->core_->NoteReturned(ErrorsIn(result));
      }
      this->core_->value_.emplace(*std::move(result));
    }
  }

  // After `co_return co_await future`, the value is as unread as it was before.
  template <std::same_as<AwaitResult<T>> Result>
  void return_value(Result&& result) {
    this->core_->NotePassedOn(TakeSinkOfUntouched(result));
    return_value(static_cast<absl::StatusOr<T>&&>(result));
  }
};

template <>
struct CoroutinePromise<void> : PromiseBase<void> {
  void return_void() {}
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_AWAITERS_H_
