// Clean-up that has to be awaited, and that a cancellation must not skip.
//
//   drover::Future<Receipt> Pay(Transaction& txn) {
//     return drover::Finally(Transfer(txn), [&](const absl::Status& status) {
//       return status.ok() ? txn.Commit() : txn.Rollback();
//     });
//   }

#ifndef DROVER_RUNTIME_FINALLY_H_
#define DROVER_RUNTIME_FINALLY_H_

#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "drover/runtime/coroutine.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/shield.h"

namespace drover {
namespace internal {

using Cleanup = absl::AnyInvocable<Future<void>(const absl::Status&)>;

template <class T>
Future<T> CleanUpAfter(SafeCoroutine /*tag*/, Future<T> work, Cleanup cleanup) {
  co_await UntilReady(work);
  const absl::Status status = FutureAccess::PeekStatus(work);
  // If this fails, `work` is dropped unread, and so reports its own error.
  co_await ReturnIfError(co_await cleanup(status));
  if constexpr (std::is_void_v<T>) {
    co_await ReturnIfError(co_await work);
  } else {
    co_return co_await work;
  }
}

}  // namespace internal

// Once `work` has ended, in whatever way, calls `cleanup` with its status and
// waits for the Future<void> that it returns. The result is that of `work`, or
// the clean-up's error if there is one.
//
// Cancelling the result cancels `work` and never the clean-up, and still waits
// for both. So both may borrow the locals of a coroutine that awaits the
// result. Only ShutdownNow, which ends every job, cancels or skips a clean-up.
//
// `cleanup` may be a coroutine with captures. It runs, as a coroutine would, on
// the executor that Finally was called on, if any, however full that is.
template <class T, class F>
Future<T> Finally(Future<T> work, F cleanup) {
  static_assert(std::is_invocable_r_v<Future<void>, F&, const absl::Status&>,
                "Finally() needs a callable that takes a Status and returns a "
                "Future<void>");
  auto to_cancel = internal::Ref<internal::FutureCore>::Share(
      internal::FutureAccess::Peek(work));
  return internal::Shield<T>::Make(
      internal::CleanUpAfter({}, std::move(work), std::move(cleanup)),
      std::move(to_cancel));
}

}  // namespace drover

#endif  // DROVER_RUNTIME_FINALLY_H_
