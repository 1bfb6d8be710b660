// The outcome of a task, once there is one.
//
//   drover::Future<int> count = pool.Submit([] { return Count(); });
//   drover::Future<std::string> text = std::move(count).Then(pool, Format);
//   absl::StatusOr<std::string> result = text.Get();
//
// Every future becomes ready, with one of:
//
// - The task's value or error. An exception is kUnknown: see exception.h.
// - kResourceExhausted, if the task was refused, discarded, evicted or shed.
// - kDeadlineExceeded, if it had not started by its deadline.
// - kCancelled, if it was cancelled, or destroyed without running.
// - kFailedPrecondition, if it was submitted after shutdown.
//
// The task's callable is destroyed before that. Destroying a future neither
// blocks nor cancels; an error that is never read goes to the pool's error
// handler.
//
// IsReady, WaitFor and Cancel may be called from any threads, also while one
// thread is in Get.

#ifndef DROVER_RUNTIME_FUTURE_H_
#define DROVER_RUNTIME_FUTURE_H_

#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/base/stop_token.h"
#include "drover/runtime/internal/future/callback.h"
#include "drover/runtime/internal/future/continuation.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_state.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/task_options.h"

namespace drover {

class Executor;

template <class T>
class Future;

template <class T>
class SharedFuture;

namespace internal {

template <class T>
inline constexpr bool kIsSharedFuture = false;
template <class T>
inline constexpr bool kIsSharedFuture<SharedFuture<T>> = true;

ExecutorCore* CoreOf(const Executor& executor);

// The error for a future that has no result to give, because it was `read` or
// else because it has no task.
absl::Status NoResultError(bool read);

class FutureAccess {
 public:
  // Takes the reader's reference to `core`, whose value is a `T`.
  template <class T>
  static Future<T> Adopt(FutureCore* core) {
    return Future<T>(Ref<FutureCore>::Adopt(core));
  }

  // Adopt, for the future of a task that users' code has asked for.
  template <class T>
  static Future<T> AdoptStarted(FutureCore* core) {
    internal::NoteStarted(*core);
    return Adopt<T>(core);
  }

  template <class T>
  static void NoteStarted(const Future<T>& future) {
    internal::NoteStarted(*future.core_);
  }

  // Get, for a future that is ready. `unread` says whom to tell if the result
  // is never looked at.
  template <class T>
  static ResultOf<T> Read(Future<T>& future, Outcome& unread) {
    if (!future.has_result()) return future.Get();
    future.core_->MarkRead();
    if (future.core_->status().ok()) [[likely]] {
      unread.sink = future.core_->TakeSink();
      return MakeResult<T>(absl::OkStatus(), *future.core_);
    }
    unread = future.core_->TakeOutcome();
    return MakeResult<T>(unread.status, *future.core_);
  }

  // The status that Get would give, for a future that is ready. The result
  // stays unread.
  template <class T>
  static absl::Status PeekStatus(const Future<T>& future) {
    return future.has_result() ? future.core_->status()
                               : NoResultError(static_cast<bool>(future.core_));
  }

  // Takes the reader's reference, without abandoning the result.
  template <class T>
  static Ref<FutureCore> Release(Future<T>& future) {
    return std::move(future.core_);
  }

  // Null if the future has no task.
  template <class T>
  static FutureCore* Peek(const Future<T>& future) {
    return future.core_.get();
  }
};

}  // namespace internal

template <class T>
class Future {
  static_assert(!internal::IsResult<T>,
                "a Future of a Status or a StatusOr would be ok() although it "
                "holds an error: use Future<void> or Future<T>, and fail a "
                "Future<void> coroutine with co_await ReturnIfError(status)");

 public:
  using value_type = T;

  // absl::StatusOr<T>, or absl::Status for void.
  using Result = internal::ResultOf<T>;

  // A future with no task, as is one that has been moved from. It is ready,
  // with kFailedPrecondition.
  Future() = default;

  Future(Future&&) noexcept = default;

  Future& operator=(Future&& other) noexcept {
    Future old(std::move(other));
    std::swap(core_, old.core_);
    return *this;
  }

  // This is small enough to inline everywhere, and then vanishes after a move.
  DROVER_INLINE_WHOLE ~Future() {
    if (core_) [[unlikely]] {
      core_.release()->ReleaseReader();
    }
  }

  // Waits for the result and moves it out. A second call is
  // kFailedPrecondition.
  //
  // A worker that waits for an unstarted task of its own pool runs that task,
  // and any that it waits for in turn, so nesting cannot exhaust a pool. Where
  // no wait could ever end, Get returns kFailedPrecondition and leaves the
  // future as it was: in the task's own body, and in an earlier task of the
  // same strand, single-thread executor or event loop. See docs/waiting.md.
  Result Get() {
    if (!has_result()) return internal::NoResultError(static_cast<bool>(core_));
    if (!core_->IsReady()) {
      if (absl::Status waited = core_->Await(); !waited.ok()) return waited;
    }
    core_->MarkRead();
    return internal::MakeResult<T>(core_->TakeOutcome().status, *core_);
  }

  // Whether Get would return at once.
  bool IsReady() const { return !core_ || core_->IsReady(); }

  // Waits at most `timeout`, running nothing, and returns IsReady().
  bool WaitFor(absl::Duration timeout) const {
    return IsReady() || core_->WaitUntil(internal::DeadlineIn(timeout));
  }

  // Cancels the task and the futures that it is waiting for. Returns true if
  // this kept the task from starting, a periodic one from starting again, or a
  // coroutine from going on.
  //
  // If the task had not started, its callable is gone and the future is ready
  // on return. A running task gets a stop request, and the future waits for it
  // to return. A coroutine's future waits for its frame to be destroyed.
  bool Cancel() { return core_ && core_->Cancel(); }

  // A coroutine that is cancelled cancels the futures that it has made and not
  // used up. This exempts one, which it stores elsewhere. Its task must not
  // borrow the coroutine's locals.
  Future Detach() && {
    if (core_) core_->word().Disown();
    return std::move(*this);
  }

  // Returns a future that any number of readers can read: see shared_future.h.
  SharedFuture<T> Share() && { return SharedFuture<T>(std::move(*this)); }

  // Submits `f` to `executor` when this future has a value. `f` takes the value
  // (nothing for void), and may take a std::stop_token after it. An error skips
  // `f` and passes to the returned future. But an `f` that declares its
  // parameter as this future's Result is called for an error too.
  //
  // As with Submit, if `f` returns a Status, a StatusOr<U> or a Future<U>, the
  // result is a Future<void> or a Future<U>.
  template <class F>
  auto Then(const Executor& executor, F&& f) && {
    return ThenWith(executor, std::forward<F>(f), nullptr);
  }

  template <class F>
  auto Then(const Executor& executor, F&& f, TaskOptions options) && {
    return ThenWith(executor, std::forward<F>(f), &options);
  }

  // The mirror of Then: `f` takes the error and gives a `T` after all, or
  // another error. A value skips `f` and passes on.
  template <class F>
  Future Recover(const Executor& executor, F&& f) && {
    return Continue<internal::Recovery<T>, absl::Status>(
        executor, std::forward<F>(f), nullptr);
  }

  template <class F>
  Future Recover(const Executor& executor, F&& f, TaskOptions options) && {
    return Continue<internal::Recovery<T>, absl::Status>(
        executor, std::forward<F>(f), &options);
  }

  // Calls `f` with the Result, exactly once: on the thread that makes the
  // future ready, or on this one if it is ready now. A request on `stop`
  // cancels the future.
  //
  // This is for handing a result to another library. `f` needs no executor and
  // cannot be refused, but it holds up a thread that is not its own, so it
  // should be short and should not wait. An error that it returns or throws
  // goes to the error handler of the executor whose task that thread is in.
  template <class F>
  void OnReady(F&& f, const std::stop_token& stop = {}) && {
    static_assert(std::is_invocable_v<std::decay_t<F>&, Result>,
                  "OnReady() needs a callable that takes the future's "
                  "StatusOr<T>, or a Status for Future<void>");
    static_assert(!internal::IsFuture<internal::ValueOf<F, Result>>,
                  "OnReady() would destroy the callable's captures before the "
                  "future that it returns is ready: use Then()");
    (new internal::Callback<T, std::decay_t<F>>(std::forward<F>(f)))
        ->Follow(TakeCore(std::move(*this)), stop);
  }

  // These overloads only turn a misuse into a clear compile error.
  template <class F>
  void Then(const Executor& /*executor*/, F&& /*f*/,
            TaskOptions /*options*/ = {}) const& {
    static_assert(sizeof(F) == 0,
                  "Then() uses the future up: call it on std::move(future)");
  }
  template <class F>
  void Recover(const Executor& /*executor*/, F&& /*f*/,
               TaskOptions /*options*/ = {}) const& {
    static_assert(sizeof(F) == 0,
                  "Recover() uses the future up: call it on std::move(future)");
  }
  template <class F>
  void OnReady(F&& /*f*/, const std::stop_token& /*stop*/ = {}) const& {
    static_assert(sizeof(F) == 0,
                  "OnReady() uses the future up: call it on std::move(future)");
  }

 private:
  friend class internal::FutureAccess;

  explicit Future(internal::Ref<internal::FutureCore> core)
      : core_(std::move(core)) {}

  // Whether there is a result to read, now or once the future is ready.
  bool has_result() const { return core_ && !core_->read(); }

  // The reader's reference. A future with no result to give becomes a failed
  // one.
  friend internal::Ref<internal::FutureCore> TakeCore(Future&& future) {
    Future taken = std::move(future);
    if (taken.has_result()) return std::move(taken.core_);
    return internal::Ref<internal::FutureCore>::Adopt(internal::NewReady<T>(
        internal::NoResultError(static_cast<bool>(taken.core_))));
  }

  template <class F>
  auto ThenWith(const Executor& executor, F&& f, TaskOptions* options) {
    if constexpr (internal::DeclaresParameter<std::decay_t<F>, Result>) {
      return Continue<internal::ResultContinuation<T>, Result>(
          executor, std::forward<F>(f), options);
    } else if constexpr (std::is_void_v<T>) {
      return Continue<internal::Continuation>(executor, std::forward<F>(f),
                                              options);
    } else {
      return Continue<internal::Continuation, T>(executor, std::forward<F>(f),
                                                 options);
    }
  }

  template <class Base, class... Argument, class F>
  auto Continue(const Executor& executor, F&& f, TaskOptions* options) {
    static_assert(
        internal::TaskBody<std::decay_t<F>, Argument...>,
        "Then() needs a callable that takes the future's value, or "
        "nothing for Future<void>; Recover() one that takes a Status");
    using State = internal::FutureState<Base, std::decay_t<F>, Argument...>;
    static_assert(
        !std::is_same_v<Base, internal::Recovery<T>> ||
            std::is_same_v<typename State::Value, T>,
        "Recover() needs a callable that gives the future's own type");
    auto* const state = new State(std::in_place, std::forward<F>(f),
                                  internal::CoreOf(executor), options);
    state->Follow(TakeCore(std::move(*this)));
    return internal::FutureAccess::AdoptStarted<typename State::Value>(state);
  }

  internal::Ref<internal::FutureCore> core_;
};

}  // namespace drover

#endif  // DROVER_RUNTIME_FUTURE_H_
