// What the compiler needs to make a coroutine of a function that returns a
// Future.

#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_AWAITERS_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_AWAITERS_H_

#include <concepts>
#include <coroutine>
#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/source_line.h"
#include "drover/runtime/internal/coroutine/await_result.h"
#include "drover/runtime/internal/coroutine/coroutine_core.h"
#include "drover/runtime/internal/coroutine/coroutine_driver.h"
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

// The awaiter of initial_suspend. RampGuard needs to know where in the frame it
// lies, so its alignment must stay 1, and it cannot be copied.
class InitialAwaiter {
 public:
  DROVER_ALWAYS_INLINE explicit InitialAwaiter(CoroutineCore& core)
      : entered_(core.TryEnterFromRamp(
            DROVER_COMPILER_COUNTS_FRAME_REFERENCES ? this : nullptr)) {}
  InitialAwaiter(const InitialAwaiter&) = delete;
  InitialAwaiter& operator=(const InitialAwaiter&) = delete;

  bool await_ready() const noexcept { return entered_; }

  template <class Promise>
  DROVER_NOINLINE void await_suspend(
      std::coroutine_handle<Promise> frame) const noexcept {
    frame.promise().core().driver().LaunchDeep(frame, DROVER_OPTIMIZED);
  }

  static void await_resume() noexcept {}

 private:
  const bool entered_;
};

// No await_suspend that calls OnSuspended may be inlined, since a compiler
// could then keep its locals in a frame that is gone.
struct SuspendIf : std::suspend_always {
  bool await_ready() const noexcept { return !condition; }

  template <class Promise>
  DROVER_NOINLINE void await_suspend(
      std::coroutine_handle<Promise> frame) const noexcept {
    frame.promise().core().driver().OnSuspended(frame, DROVER_OPTIMIZED);
  }

  bool condition;
};

// Its members are inlined by force, since compilers take the body of a
// coroutine for too large to inline anything into.
template <class T>
class FutureAwaiter {
 public:
  DROVER_ALWAYS_INLINE FutureAwaiter(CoroutineCore& core, Future<T>&& future,
                                     SourceLine where)
      : future_(std::move(future)) {
    FutureCore* const input = FutureAccess::Peek(future_);
    ready_ = (input == nullptr || input->IsReady()) && !core.must_suspend();
    if (!ready_) [[unlikely]] {
      PrepareToSuspend(where);
    }
  }
  FutureAwaiter(FutureAwaiter&&) = default;
  DROVER_INLINE_WHOLE ~FutureAwaiter() = default;

  DROVER_INLINE_WHOLE bool await_ready() const { return ready_; }

  DROVER_NOINLINE void await_suspend(
      std::coroutine_handle<> frame) const noexcept {
    CoroutineDriver& driver = CoroutineCore::Running().driver();
    FutureCore* const input = FutureAccess::Peek(future_);
    if (input != nullptr && !input->read()) driver.ResumeAfter(*input);
    driver.OnSuspended(frame, DROVER_OPTIMIZED);
  }

  DROVER_INLINE_WHOLE AwaitResultOf<T> await_resume() {
    FutureCore* const ready = FutureAccess::Peek(future_);
    if (ready == nullptr) [[unlikely]] {
      return ResumeWithErrors();
    }
    if (auto* const state = CoroutineState<T>::IfEndedInRamp(*ready))
        [[likely]] {
      return TakeValueAndFree(*state);
    }
    if (ready->read() || !ready->status().ok() || ready->sink() != nullptr)
        [[unlikely]] {
      return ResumeWithSink(*ready);
    }
    return TakeValue(*ready, nullptr);
  }

 private:
  DROVER_NOINLINE void PrepareToSuspend(SourceLine where) const {
    CoroutineCore::Running().driver().NoteSuspension(where);
  }

  DROVER_INLINE_WHOLE AwaitResultOf<T> TakeValueAndFree(
      CoroutineState<T>& state) {
    std::ignore = FutureAccess::Release(future_).release();
    const absl::Cleanup free = [&state] { state.Free(); };
    return MakeAwaitValue<T>(state, nullptr);
  }

  DROVER_INLINE_WHOLE AwaitResultOf<T> TakeValue(FutureCore& ready,
                                                 AwaitedOutcome* lent) {
    ready.MarkRead();
    CoroutineCore& core = CoroutineCore::Running();
    if (core.has_driver()) core.driver().held().OnAwaited(ready);
    return MakeAwaitValue<T>(ready, lent);
  }

  DROVER_NOINLINE DROVER_FLATTEN AwaitResultOf<T> ResumeWithSink(
      FutureCore& ready) {
    if (ready.read() || !ready.status().ok() || ready.sink()->has_errors()) {
      return ResumeWithErrors();
    }
    awaited_.emplace().outcome.sink = ready.TakeSink();
    return TakeValue(ready, &*awaited_);
  }

  DROVER_NOINLINE AwaitResultOf<T> ResumeWithErrors() {
    Outcome& outcome = awaited_.emplace().outcome;
    ResultOf<T> result = FutureAccess::Read(future_, outcome);
    if (!outcome.sink) return MakeAwaitResult<T>(std::move(result), nullptr);
    awaited_->errors = ErrorsIn(result);
    if (!result.ok()) {
      CoroutineCore::Running().driver().NoteError(outcome);
    } else {
      CoroutineCore::Running().driver().NoteInnerErrors(outcome.sink,
                                                        awaited_->errors);
    }
    return MakeAwaitResult<T>(std::move(result), &*awaited_);
  }

  Future<T> future_;
  bool ready_;
  std::optional<AwaitedOutcome> awaited_;  // Only if the result has a sink.
};

template <class T>
class PromiseBase {
 public:
  // NOLINTNEXTLINE(misc-new-delete-overloads): its partner is the sized one.
  static void* operator new(size_t size) { return FrameMemory::Allocate(size); }
  DROVER_INLINE_WHOLE static void operator delete(void* frame, size_t size) {
    FrameMemory::Free(frame, size);
  }

  DROVER_INLINE_WHOLE PromiseBase() = default;
  DROVER_INLINE_WHOLE ~PromiseBase() {
    if (DROVER_COMPILER_COUNTS_FRAME_REFERENCES && core_->has_driver())
        [[unlikely]] {
      core_->driver().ramp().OnPromiseDestroyed();
    }
  }

  CoroutineCore& core() const { return *core_; }

  Future<T> get_return_object() { return FutureAccess::Adopt<T>(core_); }

  DROVER_INLINE_WHOLE InitialAwaiter initial_suspend() {
    return InitialAwaiter(*core_);
  }

  // The result is final only here, since destroying the locals may throw.
  DROVER_INLINE_WHOLE SuspendIf final_suspend() noexcept {
    if (core_->TryEndInRamp()) [[likely]] {
      return {{}, false};
    }
    FinishWithDriver();
    return {{}, true};
  }

  DROVER_NOINLINE void unhandled_exception() {
#ifdef __cpp_exceptions
    core_->driver().SetError(CatchAsStatus([]() -> absl::Status { throw; }));
#endif
  }

  template <class U>
  DROVER_ALWAYS_INLINE FutureAwaiter<U> await_transform(
      Future<U>&& future, SourceLine where = SourceLine::Current()) {
    return {*core_, std::move(future), where};
  }

  template <class U>
  DROVER_ALWAYS_INLINE FutureAwaiter<U> await_transform(
      Future<U>& future, SourceLine where = SourceLine::Current()) {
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
    core_->driver().NoteSuspension(where);
    core_->driver().ResumeAfter(Ref<FutureCore>::Share(ready.future),
                                /*must_succeed=*/false);
    return {{}, true};
  }

  SuspendIf await_transform(const ResumeOnAwaitable& move,
                            SourceLine where = SourceLine::Current()) {
    core_->driver().NoteSuspension(where);
    return {{}, core_->driver().ResumeOn(*move.executor)};
  }

  SuspendIf await_transform(MustSucceedAwaitable&& required,
                            SourceLine where = SourceLine::Current()) {
    core_->driver().NoteSuspension(where);
    core_->driver().ResumeAfter(TakeCore(std::move(required.future)),
                                /*must_succeed=*/true);
    return {{}, true};
  }

  SuspendIf await_transform(const ReturnIfErrorAwaitable& check) {
    if (check.status.ok()) return {{}, false};
    core_->driver().SetError(check.status);
    core_->driver().Finish();
    return {{}, true};
  }

  template <ForeignAwaitable A>
  ForeignAwaiter<A> await_transform(A&& awaitable,
                                    SourceLine where = SourceLine::Current()) {
    core_->driver().NoteSuspension(where);
    return {*core_, std::forward<A>(awaitable)};
  }

 protected:
  CoroutineState<T>* const core_ = new CoroutineState<T>;

 private:
  DROVER_NOINLINE void FinishWithDriver() noexcept {
    CoroutineDriver& driver = core_->driver();
    if constexpr (!std::is_void_v<T>) {
      if (driver.has_inner_errors() && core_->value_) {
        driver.NoteReturned(ErrorsIn(*core_->value_));
      }
    }
    driver.Finish();
  }
};

template <class T>
struct CoroutinePromise : PromiseBase<T> {
  DROVER_ALWAYS_INLINE CoroutinePromise() = default;
  DROVER_ALWAYS_INLINE ~CoroutinePromise() = default;

  DROVER_ALWAYS_INLINE void return_value(absl::StatusOr<T> result) {
    if (result.ok()) return return_value(*std::move(result));
    this->core_->driver().SetError(std::move(result).status());
  }

  // This saves making a StatusOr. It takes only an rvalue of the very type, so
  // that every conversion is StatusOr's.
  template <std::same_as<T> Value>
  DROVER_ALWAYS_INLINE void return_value(Value&& value) {
    this->core_->value_.emplace(std::forward<Value>(value));
  }

  // After `co_return co_await future`, the value is as unread as it was before.
  template <std::same_as<AwaitResult<T>> Result>
  void return_value(Result&& result) {
    Ref<ErrorSink> sink = TakeSinkOfUntouched(result);
    if (sink || this->core_->has_driver()) {
      this->core_->driver().NotePassedOn(std::move(sink));
    }
    return_value(static_cast<absl::StatusOr<T>&&>(result));
  }
};

template <>
struct CoroutinePromise<void> : PromiseBase<void> {
  DROVER_ALWAYS_INLINE CoroutinePromise() = default;
  DROVER_ALWAYS_INLINE ~CoroutinePromise() = default;

  void return_void() {}
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_AWAITERS_H_
