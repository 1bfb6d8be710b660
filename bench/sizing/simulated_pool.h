// A pool, its CPUs and a backend, simulated task by task in virtual time. It
// gives the snapshots that a real pool would.

#ifndef DROVER_BENCH_SIZING_SIMULATED_POOL_H_
#define DROVER_BENCH_SIZING_SIMULATED_POOL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <queue>
#include <vector>

#include "bench/sizing/dice.h"
#include "bench/sizing/simulated_load.h"
#include "drover/scheduler/load_snapshot.h"

namespace drover::bench {

class SimulatedPool {
 public:
  SimulatedPool(const SimulatedLoad& load, int threads);

  double now() const { return now_; }
  int threads() const { return threads_; }
  int running() const { return running_; }
  int64_t completed() const { return totals_.stats.completed; }

  // As in a real pool, a surplus thread leaves when its task has ended.
  void Resize(int threads);
  void RunUntil(double time);
  LoadSnapshot Snapshot() const;

 private:
  enum class Stage : uint8_t { kComputing, kDelayed, kCalling };

  // A task that has started, and when its stage ends.
  struct Task {
    bool operator>(const Task& other) const { return end > other.end; }

    double end;  // While it computes, this is a value of `cpu_progress_`.
    double start;
    size_t thread;
    Stage stage;
  };
  using Heap = std::priority_queue<Task, std::vector<Task>, std::greater<>>;

  struct Queued {
    double since;
    int64_t weight;  // How many it stands for in the histogram of waits.
  };

  const Conditions& conditions() const;
  double Draw(double mean);
  double CpuSpeed() const;
  void PassTime(double until);

  void Submit();
  void StartQueued();
  void Advance(Task task);
  void Call(Task task);
  void Finish(const Task& task);

  const SimulatedLoad load_;
  // Simulating tasks of microseconds one by one would take too long, so each
  // simulated task stands for that many in a row.
  const int64_t batch_;
  Dice dice_;

  double now_ = 0;
  double next_arrival_;
  double speed_ = 1;
  double next_speed_change_ = 0;

  int threads_;
  std::deque<Queued> queue_;
  int64_t since_sample_ = 0;
  std::vector<size_t> idle_threads_;
  int running_ = 0;

  // The computing tasks share the CPUs equally, so one number says how much
  // CPU time each has had.
  Heap computing_;
  double cpu_progress_ = 0;
  Heap blocked_;
  std::deque<Task> awaiting_connection_;
  int callers_ = 0;

  // The four times are in seconds.
  double busy_time_ = 0;
  double cpu_time_ = 0;
  double cpu_wait_ = 0;
  double idle_cpu_time_ = 0;
  LoadSnapshot totals_;
};

}  // namespace drover::bench

#endif  // DROVER_BENCH_SIZING_SIMULATED_POOL_H_
