// A function that returns a Future may be a coroutine.
//
//   drover::Future<Page> Load(drover::Executor cpu, Url url) {
//     absl::StatusOr<Bytes> bytes = co_await Fetch(url);
//     if (!bytes.ok()) co_return bytes.status();
//     co_await drover::ResumeOn(cpu);
//     co_return Parse(*bytes);
//   }
//
// It starts at once, on the calling thread. Awaiting a future gives what Get
// would. Afterwards the coroutine goes on as a task of the executor or strand
// that it was on, or, if it was on none, on the thread that settled the future.
//
// `co_return` takes a value or an error. A Future<void> coroutine takes
// neither, and fails through ReturnIfError. An exception becomes the future's
// error.
//
// If the task that would resume it is refused or dropped, the frame is
// destroyed and its future gets that error. Cancelling its future cancels what
// it awaits. Once that has ended, and so can no longer be using the coroutine's
// locals, the frame is destroyed and the future gets kCancelled. But WhenAny
// and WithTimeout never wait for what they give up on, so that must not borrow.
//
// Chains and recursions of any depth take constant stack. For that, a coroutine
// that is called by 32 nested others starts when they have suspended, or when
// one waits for a future.
//
// Take parameters by value: what a reference refers to may be gone after the
// first suspension.

#ifndef DROVER_RUNTIME_COROUTINE_H_
#define DROVER_RUNTIME_COROUTINE_H_

#include "drover/runtime/internal/standard.h"

#include <coroutine>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/awaiters.h"

namespace drover {

// `co_await ResumeOn(executor)` moves the coroutine to `executor`.
inline internal::Hop ResumeOn(const Executor& executor) { return {executor}; }

// `co_await ReturnIfError(status)` ends the coroutine with `status` unless it
// is OK.
inline internal::Check ReturnIfError(absl::Status status) {
  return {std::move(status)};
}

}  // namespace drover

template <class T, class... Args>
struct std::coroutine_traits<drover::Future<T>, Args...> {
  using promise_type = drover::internal::CoroutinePromise<T>;
};

#endif  // DROVER_RUNTIME_COROUTINE_H_
