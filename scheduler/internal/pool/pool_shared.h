// The state that all the parts of a pool work on, and the few steps that all of
// them take: freeing room, and seeing to it that a worker comes.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_POOL_SHARED_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_POOL_SHARED_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/internal/task/wait_graph.h"
#include "drover/runtime/pool_stats.h"
#include "drover/scheduler/internal/config/erased_policies.h"
#include "drover/scheduler/internal/config/live_options.h"
#include "drover/scheduler/internal/config/pool_traits.h"
#include "drover/scheduler/internal/pool/admission.h"
#include "drover/scheduler/internal/pool/fork_detector.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "drover/scheduler/internal/pool/pause_gate.h"
#include "drover/scheduler/internal/pool/quiescence.h"
#include "drover/scheduler/internal/pool/run_queue.h"
#include "drover/scheduler/internal/pool/work_source.h"
#include "drover/scheduler/internal/pool/worker.h"
#include "drover/scheduler/internal/pool/worker_threads.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

// The outcomes that no worker counts for itself.
struct alignas(kFalseSharingRange) SharedCounters {
  Atomic<int64_t> found_full{0};
  Atomic<int64_t> rejected{0};
  Atomic<int64_t> ran_in_caller{0};
  Atomic<int64_t> evicted{0};
  Atomic<int64_t> expired{0};
  Atomic<int64_t> shed{0};
  Atomic<int64_t> cancelled{0};
  Atomic<int64_t> handed_back{0};
  Atomic<int64_t> unhandled_errors{0};
  Atomic<int64_t> spares_denied{0};

  // Corrections to the count of unfinished tasks: those that left a worker's
  // own queue without a worker, and resumptions that have taken room.
  Atomic<int64_t> drained_locally{0};
  Atomic<int64_t> admitted_resumptions{0};
};

// Every member is thread-safe.
struct PoolShared {
  PoolShared(WorkerThreads::Delegate& pool, ErasedPolicies pool_policies,
             PoolOptions pool_options);
  ~PoolShared() { board.Release(); }

  bool forked() const { return fork_detector.forked(); }
  bool running() const { return threads.state() == PoolState::kRunning; }
  bool OnOwnWorker() const { return this_thread.executor == &executor; }

  // Whether even a task with no options needs a TaskMetadata.
  bool NeedsMetadata() const {
    const PoolOptions& initial = options.initial();
    return initial.context.capture || initial.trace || policies.should_shed;
  }

  // Whether the calling thread may add tasks, given whether the pool is
  // `closed`. A pool that is draining still takes those of its own workers.
  bool Accepts(bool closed) const {
    return !closed || (OnOwnWorker() && !threads.halted());
  }

  // --- Work and workers: idle_set.h has the rules ---

  // As in WorkSource, for the shared queue and all the sources together.
  bool HasWork() const;
  bool HasWorkWhileAsleep() const;
  bool NeedsWorker() const;

  // Sees to it that a worker will find the work that the caller has published.
  void Announce() {
    if (idle.WantsWorker()) [[unlikely]] {
      WakeOrStartThread();
    }
  }

  // For a worker that has found work, or is leaving.
  void StopSearching(Worker& worker) {
    if (idle.StopSearching(worker.member)) WakeSuccessors();
  }

  // For a worker that has just woken. Wakes others if there is work for more
  // than are searching.
  void HelpToWake();

  // WorkerThreads::StartThread for a thread with no first task. A failure is
  // reported.
  bool StartIdleThread(WorkerThreads::StartRequest request);

  // To be called when the limits on threads have changed.
  void StartThreadsForQueuedTasks();

  int CountBusy() const { return threads.count() - idle.idle(); }

  // --- Room ---

  // Stops counting a task that left a queue and that no worker ran. `room` says
  // whether it had passed Admission.
  void ReleaseUnrun(bool room);

  // The tasks that are queued or running, without resumptions. It is exact only
  // while nothing changes.
  int64_t CountUnfinished() const;

  void ForEachRunQueue(absl::FunctionRef<void(RunQueue&)> visit);

  // --- Errors that name the pool ---

  absl::Status ErrorAbout(absl::StatusCode code, absl::string_view what) const;
  absl::Status NoThreadError(const absl::Status& cause) const;
  absl::Status ForkedError() const;

  // These are set before the pool is used.
  ExecutorCore& executor;
  const PoolTraits traits;
  std::vector<std::unique_ptr<WorkSource>> sources;
  const ProcessForkDetector fork_detector;
  const ErasedPolicies policies;
  LiveOptions options;
  const absl::Status closed_error;
  WaitBoard& board = WaitBoard::Acquire(&executor);

  PauseGate pause;
  // Whether work can appear without passing Admission, which starts threads.
  Atomic<bool> has_unadmitted_work{traits.steals || traits.has_timers};

  Admission admission;
  IdleSet idle;
  Quiescence quiescence;
  RunQueue run_queue;
  WorkerThreads threads;
  const int cpus;  // How many its threads may run on.

  // Where submitters wait for room: see CapacityLimit.
  alignas(kFalseSharingRange) EventCount room_freed;
  SharedCounters counters;

 private:
  void WakeOrStartThread();
  void WakeSuccessors();
  int64_t CountWanted(int64_t busy) const;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_POOL_SHARED_H_
