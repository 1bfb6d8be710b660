// What an executor's suspended jobs are waiting for.
//
//   std::cerr << drover::DumpJobs(pool).ToString();
//
//   job 1 "refund", for 2.5s, deadlocked:
//     co_await at shop.cc:41
//       the mutex "orders", held by job 2 "checkout"
//   ...
//
// Nothing has to be turned on first. A dump does not stop the workers, and
// takes time in proportion to the futures that the jobs are waiting for.

#ifndef DROVER_RUNTIME_JOB_DUMP_H_
#define DROVER_RUNTIME_JOB_DUMP_H_

#include <concepts>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "drover/runtime/executor.h"

namespace drover {

struct SuspendedJob {
  // One step in what a job is waiting for.
  struct Wait {
    // Zero for the job's own wait, and one more for each that it leads to.
    int depth = 0;
    // For example "co_await", "WhenAll" or `an item from the channel "jobs"`.
    std::string what = {};
    // The place of a co_await. Empty and zero for any other step.
    std::string file = {};
    int line = 0;
  };

  // A line for the job, and one for each step.
  std::string ToString() const;

  size_t number = 0;      // From 1. Steps and deadlocks refer to jobs by this.
  std::string name = {};  // From its TaskOptions, or empty.
  // The time since it first suspended, to within a few milliseconds.
  absl::Duration age = absl::ZeroDuration();
  // A tree, in pre-order. A long chain or a wide fan-out is abridged.
  std::vector<Wait> waits = {};
  // Whether it is in a deadlock, or cannot end before one does.
  bool deadlocked = false;
};

struct JobDump {
  // The deadlocks, and then the jobs.
  std::string ToString() const;

  std::vector<SuspendedJob> jobs = {};  // The oldest first.

  // A sentence for each cycle of waits. A cycle can run through coroutines,
  // combinators, groups, shared futures and an AsyncMutex, whose holder is
  // taken to be the job that asked for it. One that a time-out will break is
  // not listed.
  std::vector<std::string> deadlocks = {};
};

// Dumps the jobs of some pools, event loops or ManualExecutors. Those of a
// strand are listed with the executor under it. A coroutine that has no
// executor appears only where one of these jobs waits for it. Thread-safe.
JobDump DumpJobs(const std::vector<Executor>& executors);

template <std::convertible_to<Executor> E>
JobDump DumpJobs(E&& executor) {
  return DumpJobs(std::vector<Executor>{executor});
}

}  // namespace drover

#endif  // DROVER_RUNTIME_JOB_DUMP_H_
