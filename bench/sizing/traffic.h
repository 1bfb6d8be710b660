// Synthetic loads for a real pool, and a record of how it served them.

#ifndef DROVER_BENCH_SIZING_TRAFFIC_H_
#define DROVER_BENCH_SIZING_TRAFFIC_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/scheduler/pool.h"
#include "drover/sync/semaphore.h"

namespace drover::bench {

// A task computes, and then blocks.
struct Job {
  absl::Duration cpu = {};
  absl::Duration wait = {};
  // If set, the computing is a walk over that much of the thread's own memory,
  // and takes longer whenever another thread has had the cache.
  size_t working_set = 0;
};

// What a task's wait is for.
struct Backend {
  int connections = 0;  // If set, further tasks queue for one.
  // If set, a wait is longer by the square of the callers over this number.
  int capacity = 0;
};

struct Workload {
  // Each task is a job from the current phase, picked at random.
  std::vector<std::vector<Job>> phases;
  absl::Duration phase_length = absl::InfiniteDuration();

  // Clients that each send a task as soon as their last has ended.
  int clients = 0;
  // Whether each is instead one coroutine, which yields between its jobs.
  bool as_coroutines = false;
  // Tasks a second that come at random, whatever became of earlier ones.
  double rate = 0;
  // If above 1, they come that many at once, at even intervals.
  int burst = 1;

  Backend backend = {};
};

// The figures for the tasks that ended or were refused in one interval.
struct Service {
  double throughput;  // Tasks a second.
  double refused_share;
  // These are in milliseconds, from when a task was due to be sent.
  double p99_wait;  // Until the task's start.
  double p50;       // Until its end, as is `p99`.
  double p99;
};

// Sends a workload to a pool for as long as it lives, and then shuts it down.
class Traffic {
 public:
  Traffic(Pool& pool, Workload workload);
  ~Traffic();

  // Sleeps for `duration`, and says what happened meanwhile.
  Service Watch(absl::Duration duration);

 private:
  using Nanos = internal::Nanos;

  struct Record {
    Nanos due;
    Nanos begin;
    Nanos end;
  };

  // Each worker has its own journal. In a crowded pool the workers would queue
  // for seconds behind a shared lock, which would distort the load.
  struct alignas(128) Journal {
    std::mutex mutex;
    std::vector<Record> records;
  };

  void SendAtRate(const std::stop_token& stop);
  void Send(Nanos due, bool again);
  Future<void> RunClient();
  void DoJob(Nanos due);
  void CallBackend(absl::Duration wait);

  Pool& pool_;
  const Workload workload_;
  const double visits_per_nano_;
  const Nanos start_ = internal::Now();

  std::vector<Journal> journals_{512};
  std::atomic<int64_t> refused_{0};
  Semaphore connections_{workload_.backend.connections};
  std::atomic<int> callers_{0};

  std::jthread sender_;
};

}  // namespace drover::bench

#endif  // DROVER_BENCH_SIZING_TRAFFIC_H_
