// Says what is wrong with a pool's size, and what to use instead.
//
//   const drover::LoadSnapshot before = pool.MeasureLoad().value();
//   ...  // Some seconds of the usual load.
//   const drover::LoadSnapshot after = pool.MeasureLoad().value();
//   const drover::Diagnosis diagnosis =
//       drover::Diagnose(pool.options(), before, after).value();
//   for (const auto& finding : diagnosis.findings) Log(finding.text);
//   absl::Status applied = pool.Reconfigure(diagnosis.advice);

#ifndef DROVER_SCHEDULER_DIAGNOSE_H_
#define DROVER_SCHEDULER_DIAGNOSE_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/scheduler/load_snapshot.h"
#include "drover/scheduler/pool_options.h"

namespace drover {

// What a size is chosen for. By default, throughput.
struct SizingGoal {
  // Returns kInvalidArgument unless `queue_wait` is positive.
  absl::Status Validate() const;
  // If finite, 99 tasks in 100 should get a thread within this time.
  absl::Duration queue_wait = absl::InfiniteDuration();
};

enum class Problem : uint8_t {
  kTooLittleData,    // Nothing can be said about the load.
  kOftenFull,        // max_threads and the queue are both too small.
  kLongWaits,        // max_threads is too small for so long a queue.
  kTooManyThreads,   // The threads take the CPUs from each other.
  kThreadChurn,      // core_threads or keep_alive is too small.
  kIdleThreads,      // core_threads is too large.
  kUnreachableMax,   // The queue never lets the pool grow to max_threads.
  kCpusSaturated,    // More threads will not help.
  kOtherBottleneck,  // More threads did not help: a lock or a backend is full.
};

struct Finding {
  Problem problem;
  std::string text;  // One sentence, with the evidence.
};

struct Diagnosis {
  bool Has(Problem problem) const {
    return std::ranges::count(findings, problem, &Finding::problem) > 0;
  }

  std::vector<Finding> findings;  // None if the pool is healthy.

  // The options to pass to Reconfigure: the thread counts, the capacity and the
  // keep-alive, each as it was unless a finding calls for a change. Only a goal
  // for the queue wait ever shortens the queue.
  PoolOptions advice;
};

// `options` are the pool's options() throughout the interval, which should span
// many tasks and any bursts. Fails only if the arguments make no sense.
absl::StatusOr<Diagnosis> Diagnose(const PoolOptions& options,
                                   const LoadSnapshot& before,
                                   const LoadSnapshot& after,
                                   SizingGoal goal = {});

}  // namespace drover

#endif  // DROVER_SCHEDULER_DIAGNOSE_H_
