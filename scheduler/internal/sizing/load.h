// What a pool was doing between two snapshots, and what that implies.
//
// A busy thread is on a CPU, is waiting for one, or is blocked inside its task.
// The time on a CPU and the time blocked depend only on the tasks, and their
// ratio does not depend on the pool's size. So one interval at any size says
// how many threads the CPUs can use.

#ifndef DROVER_SCHEDULER_INTERNAL_SIZING_LOAD_H_
#define DROVER_SCHEDULER_INTERNAL_SIZING_LOAD_H_

#include <cstdint>

#include "drover/scheduler/load_snapshot.h"

namespace drover::internal {

// Times are in seconds, and rates are per second.
struct Load {
  // `after` must be later than `before`.
  Load(const LoadSnapshot& before, const LoadSnapshot& after);

  // What a task takes if it never has to wait for a CPU.
  double service_time() const { return (running + blocked) / throughput; }

  // How many threads keep all the CPUs busy.
  int ThreadsToFillCpus() const;

  bool all_threads_busy() const { return busy >= 0.9 * threads; }
  bool no_cpu_to_spare() const { return spare_cpus < 0.1 * cpus; }

  // Whether another thread would only wait for a CPU.
  bool limited_by_cpu() const;

  double seconds;
  int64_t events;  // Submissions and completions.
  double arrivals;
  // Completions per second. It is never zero, so it is safe to divide by.
  double throughput;
  double full_share;  // The share of submissions that found the pool full.
  double wait;        // The 99th percentile of the wait for a thread.
  double queued;      // Tasks waiting at the end of the interval.

  int threads;  // Threads at the end of the interval.
  int threads_used;
  int64_t threads_replaced;

  // The average number of threads that were awake, and of those, how many were
  // on a CPU, waiting for one, or blocked inside a task.
  double busy;
  double running;
  double runnable;
  double blocked;
  double preemptions;
  bool has_cpu_wait;  // If not, `runnable` is counted in `blocked`.

  int cpus;
  double process_cpus;
  double spare_cpus;
};

// Rounds `count` up, and clamps it to between 1 and PoolOptions::kMaxThreads.
int AsThreads(double count);

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_SIZING_LOAD_H_
