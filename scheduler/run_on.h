#ifndef DROVER_SCHEDULER_RUN_ON_H_
#define DROVER_SCHEDULER_RUN_ON_H_

#include <memory>
#include <type_traits>
#include <utility>

#include "drover/runtime/executor.h"

namespace drover {

// Wraps `f` so that a timer runs it on `executor`, and keeps its own thread
// free.
//
//   timers.ScheduleAtFixedRate(first, period, drover::RunOn(workers, Compact));
//
// The timer never waits for room. If `executor` is full, then whatever its
// policy, the run fails with kResourceExhausted: that is a one-shot timer's
// result, and for a periodic one an error like any other.
template <class F>
auto RunOn(const Executor& executor, F f) {
  return [executor, f = std::move(f), shared = std::shared_ptr<F>()]() mutable {
    // The submitted task shares ownership of `f`, since this wrapper may be
    // destroyed before `f` has run, as it is when passed to Execute.
    if (shared == nullptr) shared = std::make_shared<F>(std::move(f));
    auto call =
        [shared](
            auto&&... token) -> std::invoke_result_t<F&, decltype(token)...> {
      return (*shared)(std::forward<decltype(token)>(token)...);
    };
    internal::ExecutorCore& core = *internal::CoreOf(executor);
    return internal::SubmitBy(internal::SubmitMode::kTryOrDrop, core,
                              core.NewMetadata(), std::move(call));
  };
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_RUN_ON_H_
