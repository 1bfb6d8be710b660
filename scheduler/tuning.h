// The logic of AutoTuner, as a pure function.
//
// It follows Diagnose's advice, with two reservations. Too few threads cost
// much and too many cost little, so it grows on one interval's evidence and
// shrinks only on that of several in a row. Growth that brings no throughput,
// as when the tasks queue for a lock or a backend, is taken back.

#ifndef DROVER_SCHEDULER_TUNING_H_
#define DROVER_SCHEDULER_TUNING_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/scheduler/diagnose.h"
#include "drover/scheduler/load_snapshot.h"
#include "drover/scheduler/pool_options.h"

namespace drover {

struct TunerOptions {
  // kInvalidArgument, naming the field, if one is out of range.
  absl::Status Validate() const;

  // The fewest and the most threads.
  int floor = 1;
  int ceiling = 256;

  SizingGoal goal = {};

  // How often to look: at least 100 ms.
  absl::Duration period = absl::Milliseconds(500);
};

struct TunerDecision {
  // For example: 4 -> 16 threads: max_threads (4) is too small for ...
  std::string ToString() const;

  int from = 0;  // The present max_threads.
  int to = 0;    // The new core_threads and max_threads.
  std::string reason;
};

// What one step leaves for the next.
struct TunerState {
  struct Trial {
    int threads;
    double throughput;
    double cpu_per_task;
    absl::Duration time;
  };
  struct Surplus {
    Problem problem;
    absl::Duration since;
    int threads;  // The most that any interval since then has called for.
  };

  // The snapshot at the start of the current interval.
  std::optional<LoadSnapshot> start = {};
  std::optional<Trial> before_growth = {};
  std::optional<Trial> bottleneck = {};  // More threads than this did not help.
  std::optional<Surplus> surplus = {};

  // When the pool was shrunk for having too many threads. It is set while the
  // surplus threads may still be exiting.
  std::optional<absl::Duration> thinned_at = {};
};

struct TunerStep {
  TunerState state;
  TunerDecision decision;
};

// Decides the size of a pool that has `options`, given its latest snapshot,
// `now`, and the `state` that the previous step returned.
absl::StatusOr<TunerStep> Tune(const TunerOptions& tuner, TunerState state,
                               const PoolOptions& options,
                               const LoadSnapshot& now);

}  // namespace drover

#endif  // DROVER_SCHEDULER_TUNING_H_
