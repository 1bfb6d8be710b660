#ifndef DROVER_SCHEDULER_RUN_ON_H_
#define DROVER_SCHEDULER_RUN_ON_H_

#include <functional>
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
  return [executor, f = std::move(f)]() mutable {
    // A task that returns a future lives until that is ready.
    internal::ExecutorCore& core = *internal::CoreOf(executor);
    return internal::SubmitBy(internal::Entry::kOffer, core, core.NewEnvelope(),
                              std::ref(f));
  };
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_RUN_ON_H_
