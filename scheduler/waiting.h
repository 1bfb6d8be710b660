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
#include "drover/runtime/internal/fan.h"
#include "drover/runtime/internal/holder.h"
#include "drover/scheduler/timers.h"

namespace drover {
namespace internal {

absl::Status TimedOut(absl::Duration timeout);

// Input 0 is the future and input 1 its timer.
template <class T>
class TimeoutFan final : public Fan {
 public:
  explicit TimeoutFan(absl::Duration timeout) : timeout_(timeout) {}

 private:
  FutureCore* OnInput(size_t index, FutureCore& input) override {
    FutureCore* const output = Claim(0);
    if (output == nullptr) {
      if (index == 0) input.OnUnread();
      return nullptr;
    }
    CancelInputs();
    output->Settle(index == 0            ? MoveResult<T>(input, *output)
                   : input.status().ok() ? Outcome{TimedOut(timeout_)}
                                         : input.TakeOutcome());
    return output;
  }

  const absl::Duration timeout_;
};

}  // namespace internal

// `co_await Sleep(timers, delay)` goes on after `delay`. If the timer is
// refused or dropped, the coroutine ends with that error.
inline internal::Required Sleep(const Timers& timers, absl::Duration delay) {
  return {timers.Schedule(delay, [] {})};
}

// The result of `future`, or kDeadlineExceeded if that takes longer than
// `timeout`. It is then cancelled: a running task gets a stop request, and is
// not waited for. The same happens, with that error, if the timer is refused or
// dropped.
//
// A worker that calls Get on the result runs the task itself, to its end, if it
// is queued on that worker's pool. On the thread of a single-thread `timers`,
// where the time-out could not fire, Get is an error.
template <class T>
Future<T> WithTimeout(const Timers& timers, Future<T> future,
                      absl::Duration timeout) {
  const internal::FutureCore::Inputs inputs = {
      TakeCore(std::move(future)), TakeCore(timers.Schedule(timeout, [] {}))};
  auto* const fan = new internal::TimeoutFan<T>(timeout);
  Future<T> output = fan->template NewOutput<T>();
  fan->Start(inputs);
  return output;
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_WAITING_H_
