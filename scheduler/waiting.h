// Waiting for a time, and giving up after one, with no thread held.
//
//   drover::Future<Reply> reply =
//       drover::WithTimeout(timers, Call(request), absl::Seconds(2));

#ifndef DROVER_SCHEDULER_WAITING_H_
#define DROVER_SCHEDULER_WAITING_H_

#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/coroutine.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/future/combinator.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/scheduler/timers.h"

namespace drover {
namespace internal {

absl::Status TimedOut(absl::Duration timeout);

template <class T>
class TimeoutCombinator final : public Combinator {
 public:
  static Future<T> Make(Future<T> future, Future<void> timer,
                        absl::Duration timeout) {
    FutureCore::Inputs inputs = TakeCores(std::move(future), std::move(timer));
    return (new TimeoutCombinator(timeout, inputs.front()->cancels_promptly()))
        ->template Start<T>(std::move(inputs));
  }

 private:
  static constexpr size_t kTimer = 1;

  TimeoutCombinator(absl::Duration timeout, bool input_decides)
      : Combinator("WithTimeout", OnCancel::kGiveUp, /*size=*/2),
        timeout_(timeout),
        input_decides_(input_decides) {}

  Need NeedFor(size_t input) const override {
    return input == kTimer ? Need::kTrivial : Need::kOptional;
  }

  void OnInput(size_t index, Ref<FutureCore> ready) override {
    FutureCore& input = *ready;
    if (index == kTimer) return OnTimer(input);
    FutureCore* const output = Claim(0);
    if (output == nullptr) return input.DiscardResult();
    const bool timed_out = expired_ && absl::IsCancelled(input.status());
    CancelInputs();
    output->Settle(timed_out ? Outcome{Error()}
                             : MoveResult<T>(input, *output));
    output->Publish();
  }

  void OnTimer(FutureCore& timer) {
    timer_status_ = timer.TakeOutcome().status;
    if (input_decides_) {
      expired_ = true;
      return CancelInputs();
    }
    FutureCore* const output = Claim(0);
    if (output == nullptr) return;
    CancelInputs();
    output->Fail({Error()});
  }

  absl::Status Error() const {
    return timer_status_.ok() ? TimedOut(timeout_) : timer_status_;
  }

  const absl::Duration timeout_;
  // Whether the timer only cancels the input, whose result then says if that
  // came in time. So a time-out never hides a send that did take place.
  const bool input_decides_;
  absl::Status timer_status_;
  Atomic<bool> expired_{false};  // Publishes `timer_status_`.
};

}  // namespace internal

// `co_await Sleep(timers, delay)` goes on after `delay`. If the timer is
// refused or dropped, the coroutine ends as if it were cancelled, with that
// error.
inline internal::MustSucceedAwaitable Sleep(const Timers& timers,
                                            absl::Duration delay) {
  return {timers.Schedule(delay, [] {})};
}

// The result of `future`, or kDeadlineExceeded if that takes longer than
// `timeout`. `future` is then cancelled: a running task gets a stop request,
// and is not waited for. The same happens, with that error, if the timer is
// refused or dropped.
//
// The time-out holds for a worker that calls Get too, which leaves the task to
// another thread. On the thread of a single-thread `timers`, where the time-out
// could not fire, Get is an error.
template <class T>
Future<T> WithTimeout(const Timers& timers, Future<T> future,
                      absl::Duration timeout) {
  return internal::TimeoutCombinator<T>::Make(
      std::move(future), timers.Schedule(timeout, [] {}), timeout);
}

template <class T>
Future<T> WithTimeout(const Timers& timers, const SharedFuture<T>& shared,
                      absl::Duration timeout) {
  return WithTimeout(timers, shared.GetFuture(), timeout);
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_WAITING_H_
