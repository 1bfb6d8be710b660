// A function that returns a Future may be a coroutine.
//
//   drover::Future<Page> Load(drover::Executor cpu, Url url) {
//     absl::StatusOr<Bytes> bytes = co_await Fetch(url);
//     if (!bytes.ok()) co_return bytes.status();
//     co_await drover::ResumeOn(cpu);
//     co_return Parse(*bytes);
//   }
//
// A coroutine starts at once, on the calling thread, and belongs to the
// executor or strand whose task called it. After each wait it resumes there,
// even if that executor is full. A coroutine that was called outside any task
// has no executor, and resumes on the thread that wakes it.
//
// Awaiting a future gives what Get would, in a type that converts to it. An
// error in that result goes to the error handler if the result is discarded.
//
// A coroutine can also await any other library's awaitable, and afterwards
// resumes on its own executor again. A cancelled coroutine waits for such an
// awaitable to resume it. docs/extending.md has more.
//
// `co_return` takes a value or an error. A Future<void> coroutine takes
// neither, and fails through ReturnIfError. An exception becomes the future's
// error.
//
// Cancelling its future cancels what it awaits and the futures that it holds.
// Once their tasks have ended, and so can no longer be using its locals, the
// frame is destroyed on its executor and the future gets kCancelled. But
// WhenAny and WithTimeout never wait for an input that they cancel, so such an
// input must not use the coroutine's locals. docs/waiting.md has more.
//
// Chains and recursions of co_await take bounded stack at any depth. For that,
// a coroutine that is called by 32 nested others, once an eighth of the
// thread's stack is used, starts only when its caller suspends or waits for a
// future.
//
// Take parameters by value: what a reference refers to may be gone after the
// first suspension, or at that depth before the coroutine starts.
//
// Before release 13, g++ miscompiles coroutines, so with it writing one is an
// error. docs/building.md has the ways out.

#ifndef DROVER_RUNTIME_COROUTINE_H_
#define DROVER_RUNTIME_COROUTINE_H_

#include "drover/runtime/internal/base/standard.h"

#include <coroutine>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/coroutine/awaiters.h"
#include "drover/runtime/internal/coroutine/foreign_coroutine.h"

namespace drover {

// `co_await ResumeOn(executor)` moves the coroutine to `executor`, behind the
// tasks that are queued there. So with its own executor, this is a yield. If
// the coroutine has no executor yet, the rejection policy applies as to a new
// task; any other coroutine is refused only after shutdown. A refusal ends the
// coroutine as a cancellation does, with that error.
inline internal::ResumeOnAwaitable ResumeOn(const Executor& executor) {
  return {internal::ExecutorRef(*internal::ExecutorAccess::Core(executor))};
}

// `co_await ReturnIfError(status)` ends the coroutine with `status` unless it
// is OK.
inline internal::ReturnIfErrorAwaitable ReturnIfError(absl::Status status) {
  return {std::move(status)};
}

// A coroutine of any other type can await a Future too, which consumes the
// future. It resumes on the thread that makes the future ready, unless its own
// library moves it. Destroying the coroutine meanwhile is like destroying the
// future.
template <class T>
auto operator co_await(Future<T>&& future) {
  return internal::AwaiterInForeignCoroutine<T>(std::move(future));
}

template <class T>
auto operator co_await(Future<T>& future) {
  return internal::AwaiterInForeignCoroutine<T>(std::move(future));
}

namespace internal {

// A tag parameter that exempts the library's own coroutines from the compiler
// check below. They put no temporary aggregate or lambda in a co_await
// expression, so every compiler handles them correctly.
struct SafeCoroutine {};

template <class... Args>
inline constexpr bool kCoroutineIsAllowed =
#ifdef DROVER_ALLOW_UNSAFE_COROUTINES
    true;
#else
    !DROVER_COMPILER_MISCOMPILES_COROUTINES ||
    (std::is_same_v<Args, SafeCoroutine> || ...);
#endif

}  // namespace internal
}  // namespace drover

template <class T, class... Args>
struct std::coroutine_traits<drover::Future<T>, Args...> {
  static_assert(drover::internal::kCoroutineIsAllowed<Args...>,
                "g++ before 13 miscompiles coroutines: it destroys a lambda's "
                "captures and an aggregate's members twice in a co_await "
                "expression. Use g++ 13 or later, or clang; or use Then(); or "
                "define DROVER_ALLOW_UNSAFE_COROUTINES, and keep to the "
                "spellings in docs/building.md");

  using promise_type = drover::internal::CoroutinePromise<T>;
};

#endif  // DROVER_RUNTIME_COROUTINE_H_
