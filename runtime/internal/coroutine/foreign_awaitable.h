// How a Drover coroutine awaits another library's awaitable.
//
// The awaitable is never given the coroutine's own handle, since it would
// resume that on a thread of its choosing. It gets the handle of a relay: a
// small coroutine that takes the result and sets a promise. The Drover
// coroutine awaits that promise's future, and so resumes on its own executor.

#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_FOREIGN_AWAITABLE_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_FOREIGN_AWAITABLE_H_

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/stop_token.h"
#include "drover/runtime/internal/coroutine/coroutine_core.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/outcome.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/promise.h"

namespace drover::internal {

// The language's rule for finding the awaiter of an operand of co_await.
template <class A>
decltype(auto) GetAwaiter(A&& awaitable) {
  if constexpr (requires { std::forward<A>(awaitable).operator co_await(); }) {
    return std::forward<A>(awaitable).operator co_await();
  } else if constexpr (requires {
                         operator co_await(std::forward<A>(awaitable));
                       }) {
    return operator co_await(std::forward<A>(awaitable));
  } else {
    return std::forward<A>(awaitable);
  }
}

template <class A>
using AwaiterOf = decltype(GetAwaiter(std::declval<A>()));

template <class A>
concept ForeignAwaitable = !IsFuture<std::remove_cvref_t<A>> &&
                           !kIsSharedFuture<std::remove_cvref_t<A>> &&
                           requires(AwaiterOf<A>& awaiter) {
                             awaiter.await_ready();
                             awaiter.await_resume();
                           };

// What a relay returns. It has not started, and frees its frame when it ends.
struct Relay {
  class promise_type {
   public:
    Relay get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() { done_.Set(); }
    void unhandled_exception() {
      *thrown_ = std::current_exception();
      done_.Set();
    }

    // Gets a request when the Drover coroutine is cancelled. The name is the
    // one that awaitables of other libraries look for.
    std::stop_token get_stop_token() const { return done_.stop_token(); }

    // The future is ready when the relay has ended, and fails if the awaitable
    // destroys the relay instead of resuming it. Cancelling cannot make it
    // ready sooner, because the awaitable lives in the Drover coroutine's
    // frame.
    Future<void> Prepare(std::exception_ptr& thrown) {
      thrown_ = &thrown;
      done_.MarkRunning();
      return done_.GetFuture();
    }

   private:
    Promise<void> done_;
    std::exception_ptr* thrown_ = nullptr;
  };

  std::coroutine_handle<promise_type> frame;
};

// The Drover coroutine's awaiter for an operand of type `A`.
template <class A>
class ForeignAwaiter {
  using Awaiter = AwaiterOf<A>;
  using Result = decltype(std::declval<Awaiter&>().await_resume());

 public:
  ForeignAwaiter(CoroutineCore& core, A&& awaitable)
      : core_(core), awaiter_(GetAwaiter(std::forward<A>(awaitable))) {}
  ForeignAwaiter(const ForeignAwaiter&) = delete;
  ForeignAwaiter& operator=(const ForeignAwaiter&) = delete;

  // A coroutine that is cancelled while it waits never gets the exception.
  ~ForeignAwaiter() {
    if (!thrown_) return;
    const absl::Status error =
        CatchAsStatus([this] { std::rethrow_exception(thrown_); });
    if (absl::IsCancelled(error)) return;
    SinkFor(RunScope::CurrentExecutor(), RunScope::CurrentMetadata())
        ->Report(error);
  }

  // A cancelled coroutine does not ask, since asking may take a lock, say, that
  // only await_resume would hand over.
  bool await_ready() {
    if (core_.cancelled()) return false;
    if (awaiter_.await_ready()) {
      TakeResult();
      return !core_.must_suspend();
    }
    const Relay relay = RunRelay({this});
    Ref<FutureCore> done = TakeCore(relay.frame.promise().Prepare(thrown_));
    relay.frame.resume();
    if (done->IsReady() && done->status().ok()) return !core_.must_suspend();
    core_.driver().ResumeAfter(std::move(done), /*must_succeed=*/true);
    return false;
  }

  DROVER_NOINLINE void await_suspend(
      std::coroutine_handle<> frame) const noexcept {
    core_.driver().OnSuspended(frame, DROVER_OPTIMIZED);
  }

  Result await_resume() {
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    if constexpr (std::is_reference_v<Result>) {
      return static_cast<Result>(**result_);
    } else if constexpr (!std::is_void_v<Result>) {
      return *std::move(result_);
    }
  }

 private:
  // What the relay awaits. The result is taken on the thread that resumes the
  // relay, since it may be valid only until that call returns.
  struct Forward {
    static bool await_ready() { return false; }
    auto await_suspend(std::coroutine_handle<Relay::promise_type> relay) const {
      return self->awaiter_.await_suspend(relay);
    }
    void await_resume() const { self->TakeResult(); }

    ForeignAwaiter* self;
  };

  using Stored = std::conditional_t<
      std::is_void_v<Result>, std::monostate,
      std::conditional_t<std::is_reference_v<Result>,
                         std::add_pointer_t<Result>, std::remove_cv_t<Result>>>;

  static Relay RunRelay(Forward forward) { co_await forward; }

  void TakeResult() {
    if constexpr (std::is_void_v<Result>) {
      awaiter_.await_resume();
    } else if constexpr (std::is_reference_v<Result>) {
      Result result = awaiter_.await_resume();
      result_ = std::addressof(result);
    } else {
      result_.emplace(awaiter_.await_resume());
    }
  }

  CoroutineCore& core_;
  // A reference if the operand is its own awaiter. It outlives this object,
  // which is a temporary of the same expression.
  Awaiter awaiter_;
  std::optional<Stored> result_;
  std::exception_ptr thrown_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_FOREIGN_AWAITABLE_H_
