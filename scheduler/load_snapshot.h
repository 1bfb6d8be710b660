#ifndef DROVER_SCHEDULER_LOAD_SNAPSHOT_H_
#define DROVER_SCHEDULER_LOAD_SNAPSHOT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "drover/runtime/pool_stats.h"

namespace drover {

// What Pool::MeasureLoad found. Times and counts are totals from some fixed
// moment, so they mean something only beside an earlier snapshot: see Diagnose.
struct LoadSnapshot {
  absl::Duration time = {};  // On a monotonic clock.
  PoolStats stats = {};

  // About how many jobs are waiting for a thread to go on. They are among
  // `stats.suspended`, and not `stats.queued`.
  int64_t queued_resumptions = 0;

  // --- Summed over the pool's threads ---

  absl::Duration busy_time = {};  // Not asleep for lack of work.
  absl::Duration cpu_time = {};
  absl::Duration cpu_wait = {};  // Ready to run, but without a CPU.
  int64_t preemptions = 0;       // Involuntary context switches.
  // Runs of coroutines, graphs and pipelines, other than the first of each.
  int64_t resumptions = 0;

  // Only Linux counts `cpu_wait` and `preemptions`, and not under gVisor.
  // Without them they stay zero, and waiting for a CPU looks like blocking.
  bool has_cpu_wait = true;

  // The work that each thread has done, in the same order in every snapshot.
  std::vector<int64_t> work_by_thread = {};

  // What the pool did at its previous max_threads, if it was measured at that
  // size with all its threads busy.
  struct EarlierSize {
    int threads;
    double throughput;    // Tasks a second.
    absl::Duration time;  // When it was last measured.
  };
  std::optional<EarlierSize> earlier_size = {};

  // --- Around the pool ---

  int cpus = 1;  // The CPUs that the pool's affinity and the quota allow.
  absl::Duration process_cpu_time = {};
  // The idle time of the CPUs in the pool's affinity.
  absl::Duration idle_cpu_time = {};

  // --- What its type allows ---

  bool threads_can_change = true;
  bool capacity_can_change = true;
  bool grows_before_full = false;  // As with GrowFirst.
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_LOAD_SNAPSHOT_H_
