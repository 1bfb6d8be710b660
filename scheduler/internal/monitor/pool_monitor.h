#ifndef DROVER_SCHEDULER_INTERNAL_MONITOR_POOL_MONITOR_H_
#define DROVER_SCHEDULER_INTERNAL_MONITOR_POOL_MONITOR_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/drain_monitor.h"
#include "drover/runtime/pool_stats.h"
#include "drover/scheduler/internal/monitor/sampler.h"
#include "drover/scheduler/internal/monitor/size_history.h"
#include "drover/scheduler/internal/pool/pool_jobs.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/worker.h"
#include "drover/scheduler/load_snapshot.h"
#include "drover/scheduler/snapshot.h"

namespace drover::internal {

// Produces a pool's statistics, snapshots and load figures. It reads the counts
// that the other parts keep, and changes none. Thread-safe.
class PoolMonitor {
 public:
  PoolMonitor(PoolShared& pool, const PoolJobs& jobs)
      : pool_(pool), jobs_(jobs) {}

  // These implement the public methods of the same names. See scheduler/pool.h.
  PoolStats Stats() const;
  std::vector<RunningTask> Snapshot() const;
  absl::StatusOr<LoadSnapshot> MeasureLoad();

  // Whether MeasureLoad has ever been called.
  bool measured() const { return measured_; }

  // Calls `run` on `worker`, and records it for snapshots, the histograms and
  // the trace. `metadata` may be null.
  RunResult RunTimed(Worker& worker, Sample sample,
                     const TaskMetadata* metadata,
                     absl::FunctionRef<RunResult()> run) const;

  // What is running, queued and suspended, for the message of a time-out.
  std::string DescribeWhatIsLeft() const;

  // Reports an error if the pool's drain has stopped making progress. Returns
  // when to call this again.
  Nanos CheckDrain();

 private:
  absl::Duration OldestWait(bool any_queued) const;

  PoolShared& pool_;
  const PoolJobs& jobs_;
  Atomic<bool> measured_{false};
  mutable OldestWaitEstimator oldest_wait_;
  SizeHistory size_history_;
  DrainMonitor drain_monitor_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_POOL_MONITOR_H_
