// Trying again after a pause, with no thread held.
//
//   drover::Future<Reply> reply = drover::Retry(timers, {}, [=] {
//     return drover::WithTimeout(timers, Call(request), absl::Seconds(2));
//   });

#ifndef DROVER_SCHEDULER_RETRY_H_
#define DROVER_SCHEDULER_RETRY_H_

#include <algorithm>
#include <functional>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/coroutine.h"
#include "drover/runtime/future.h"
#include "drover/runtime/promise.h"
#include "drover/scheduler/timers.h"
#include "drover/scheduler/waiting.h"

namespace drover {

struct RetryOptions {
  // kInvalidArgument, naming the field, unless these are usable.
  absl::Status Validate() const;

  int max_attempts = 3;  // At least 1.

  // The pause after the first attempt. Each later one is `multiplier` times
  // longer, up to `max_backoff`.
  absl::Duration backoff = absl::Milliseconds(100);
  double multiplier = 2;
  absl::Duration max_backoff = absl::Seconds(30);

  // Each pause is shortened at random by up to this share of it, from 0 to 1,
  // so that clients that failed together do not come back together.
  double jitter = 0.2;

  // Which errors are worth another attempt. By default all but kCancelled.
  std::function<bool(const absl::Status&)> retry_if = {};
};

namespace internal {

// An attempt that throws has failed, as has one whose future holds the error.
template <class T>
Future<T> Attempt(absl::AnyInvocable<Future<T>()>& attempt) {
  Future<T> future;
  absl::Status thrown = CatchAsStatus([&] { future = attempt(); });
  return thrown.ok() ? std::move(future)
                     : MakeFailedFuture<T>(std::move(thrown));
}

template <class T>
Future<T> Retry(SafeCoroutine /*tag*/, ScheduledExecutor timers,
                RetryOptions options, absl::AnyInvocable<Future<T>()> attempt) {
  co_await ReturnIfError(options.Validate());
  absl::Duration pause = std::min(options.backoff, options.max_backoff);
  for (int attempts = 1;; ++attempts) {
    Future<T> result = Attempt(attempt);
    co_await UntilReady(result);
    const absl::Status status = FutureAccess::PeekStatus(result);
    if (status.ok() || attempts == options.max_attempts ||
        !(options.retry_if ? options.retry_if(status)
                           : !absl::IsCancelled(status))) {
      if constexpr (std::is_void_v<T>) {
        co_await ReturnIfError(co_await result);
        co_return;
      } else {
        co_return co_await result;
      }
    }
    result.Get().IgnoreError();
    co_await Sleep(timers,
                   pause - timers.RandomDuration(pause * options.jitter));
    pause = std::min(pause * options.multiplier, options.max_backoff);
  }
}

}  // namespace internal

// Calls `attempt`, which returns a Future, until that succeeds or the attempts
// are used up, and gives the last result. An exception from `attempt` is that
// attempt's error. The first attempt is made at once, and later ones run, as a
// coroutine would, on the executor that Retry was called on, if any. Cancelling
// the result cancels the attempt or the pause that is under way.
template <class F>
auto Retry(ScheduledExecutor timers, RetryOptions options, F attempt) {
  static_assert(std::is_invocable_v<F&>,
                "Retry() needs a callable that takes nothing");
  using Returned = std::invoke_result_t<F&>;
  static_assert(internal::IsFuture<Returned>,
                "Retry() needs a callable that returns a Future");
  return internal::Retry<typename Returned::value_type>(
      {}, std::move(timers), std::move(options), std::move(attempt));
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_RETRY_H_
