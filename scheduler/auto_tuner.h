#ifndef DROVER_SCHEDULER_AUTO_TUNER_H_
#define DROVER_SCHEDULER_AUTO_TUNER_H_

#include <functional>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/scheduler/pool.h"
#include "drover/scheduler/timers.h"
#include "drover/scheduler/tuning.h"

namespace drover {

// Keeps a pool at the smallest size that gives the best measured result, for as
// long as it lives. It finds that by experiment: see size_search.h.
//
//   const drover::AutoTuner tuner(
//       pool, timers, {.ceiling = 64},
//       [](const drover::TunerDecision& decision) {
//         if (decision.to != decision.from) Log(decision.ToString());
//       });
//
// It gives core_threads and max_threads one value, and leaves the queue alone:
// which tasks to refuse is for the pool's owner to say.
//
// It is a periodic task on `timers`, which should be another executor, since
// the pool may have no thread to spare. `on_decision` is called there each
// period. The tuner stops when the pool is shut down, and may outlive it.
class AutoTuner {
 public:
  AutoTuner(Pool& pool, const Timers& timers, TunerOptions options = {},
            std::function<void(const TunerDecision&)> on_decision = {});

  AutoTuner(const AutoTuner&) = delete;
  AutoTuner& operator=(const AutoTuner&) = delete;
  ~AutoTuner();

  // Waits for a step that is under way, and leaves the pool as it is then.
  // Returns what ended the tuning earlier, if that was an error, such as
  // invalid options or a refusal by `timers`. That error also goes to the
  // pool's error handler, when it happens or, if `timers` evicted the tuner,
  // now.
  absl::Status Stop();

 private:
  const Executor pool_;
  absl::Status failure_;  // Written by the periodic task.
  Future<void> steps_;
  bool stopped_ = false;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_AUTO_TUNER_H_
