// The logic of AutoTuner, as a pure function: a SizeSearch over a pool's
// snapshots, with the time that its tasks compute and block as the first guess.
//
// Its unit of work is a run on a thread: a task, or one resumption of a job.
// Counting only what has ended would miss the work of a job that lasts.

#ifndef DROVER_SCHEDULER_TUNING_H_
#define DROVER_SCHEDULER_TUNING_H_

#include <optional>

#include "absl/status/statusor.h"
#include "drover/scheduler/load_snapshot.h"
#include "drover/scheduler/pool_options.h"
#include "drover/scheduler/size_search.h"
#include "drover/scheduler/tuner_options.h"  // IWYU pragma: export

namespace drover {

// What one step leaves for the next.
struct TunerState {
  std::optional<LoadSnapshot> previous = {};
  SizeSearch search = {};
  // Estimates of the resumptions that jobs have wasted by failing, and of those
  // that jobs would have had if they had not been turned away.
  double failed_resumptions = 0;
  double turned_away_resumptions = 0;
};

struct TunerStep {
  TunerState state;
  TunerDecision decision;
};

// Decides the core_threads and max_threads of a pool that has `options`, given
// its latest snapshot, `now`, and the `state` that the previous step returned.
absl::StatusOr<TunerStep> Tune(const TunerOptions& tuner, TunerState state,
                               const PoolOptions& options,
                               const LoadSnapshot& now);

}  // namespace drover

#endif  // DROVER_SCHEDULER_TUNING_H_
