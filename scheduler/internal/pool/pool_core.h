// The engine under all six executors.
//
//   Submit -> Admission -> RunQueue -> IdleSet wakes -> Work runs, and frees
//                 |  \                   a worker      the task's room
//                 |   `-> WorkerThreads starts a thread for the task
//                 `-----> CapacityLimit: the rejection policy decides
//
// By itself it is a ThreadPool. StealingCore and TimerCore add other sources of
// work through the hooks below. Its parts have a file each: pool_submit.cc,
// pool_work.cc, pool_jobs.cc, pool_waiters.cc, pool_resize.cc, pool_observe.cc,
// and pool_core.cc for the life cycle.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_POOL_CORE_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_POOL_CORE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/error_log.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/deadline_index.h"
#include "drover/runtime/internal/task/drain_monitor.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/internal/task/wait_graph.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/config/erased_policies.h"
#include "drover/scheduler/internal/config/live_options.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/internal/monitor/sampler.h"
#include "drover/scheduler/internal/pool/admission.h"
#include "drover/scheduler/internal/pool/fork_detector.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "drover/scheduler/internal/pool/overflow.h"
#include "drover/scheduler/internal/pool/run_queue.h"
#include "drover/scheduler/internal/pool/worker.h"
#include "drover/scheduler/internal/pool/worker_indices.h"
#include "drover/scheduler/internal/pool/worker_threads.h"
#include "drover/scheduler/load_snapshot.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

class PoolCore : public WorkerThreads::Delegate {
 public:
  PoolCore(ErasedPolicies policies, PoolOptions options);

  ~PoolCore() override { board_.Release(); }

  absl::Status Submit(Task& task, SubmitMode mode) override;
  bool accepting() const final {
    return !fork_detector_.forked() && Accepts(state() != PoolState::kRunning);
  }
  void RemoveCancelled(FutureCore& task) final;
  void RunUnqueued(absl::FunctionRef<void()> run) final;
  bool takes_guests() const final { return !serial(); }
  absl::Status RunAsGuest(absl::FunctionRef<absl::Status()> run) final;

  absl::Status AddJob(JobRecord& job, bool counted) final;
  void Resume(FutureCore& job) final;
  void ReleaseHold(JobList& list) final;
  bool halted() const final { return threads_.halted(); }

  void RunAwaited(FutureCore& future) final;
  bool has_idle_thread() const final {
    return threads_.any_starting() || idle_.idle() > 0;
  }
  Ref<FutureCore> RunOnSpareThread(FutureCore& future,
                                   SpareReason reason) final;

  void Report(const absl::Status& error) final;
  PoolStats Stats() const final;
  PoolState state() const final { return threads_.state(); }
  std::optional<int> WorkerIndex() final { return indices_.Get(); }
  int parallelism() const final;

  // See Pool for these.
  void Shutdown();
  std::vector<Task> ShutdownNow();
  absl::Status AwaitTermination(absl::Duration timeout);
  bool Prestart();
  absl::Status Reconfigure(const PoolOptions& change);
  std::vector<RunningTask> Snapshot() const;
  absl::StatusOr<LoadSnapshot> MeasureLoad();
  PoolOptions options() const { return live_options_.current(); }

  // For BlockingRegion, on a worker.
  void BeginBlocking();
  void EndBlocking();

  // The pool object's destructor.
  void Dispose();

  // Sees to it that a worker will find the work that the caller has published.
  void Announce() {
    if (idle_.WantsWorker()) [[unlikely]] {
      WakeOrStartThread();
    }
  }

 protected:
  // --- Hooks for other sources of work ---

  std::unique_ptr<Worker> NewWorker() override;
  void Work(Worker& worker) override;

  // Runs one piece of work, if there is any, after calling StopSearching.
  virtual bool RunNext(Worker& worker);

  // Whether RunNext would find something. Sequentially consistent.
  virtual bool HasWork() const { return !run_queue_.empty(); }

  // Whether an idle worker has anything to do, be it only to set an alarm.
  virtual bool NeedsWorker() const { return HasWork(); }

  // Around each sleep. A worker that is given an alarm does not retire.
  virtual Nanos SetAlarm(Worker& /*worker*/) { return kNever; }
  virtual void ClearAlarm(Worker& /*worker*/) {}

  // Retires the calling worker if the pool can spare it, and either has drained
  // or is above the threads that it keeps.
  virtual bool TryRetireIdle();

  virtual void OnShutdown() {}
  virtual void OnDispose() {}
  virtual void OnReconfigure() {}

  // For ShutdownNow: removes the tasks that are in no run queue.
  virtual std::vector<Task> TakeUnqueued() { return {}; }

  // Adds what the subclass counts for itself.
  virtual void AddStats(PoolStats& /*stats*/) const {}

  // --- For subclasses to use ---

  bool OnOwnWorker() const { return this_thread.executor == this; }

  // accepting(), for a caller that has read whether the pool is `closed`.
  bool Accepts(bool closed) const {
    return !closed || (OnOwnWorker() && !threads_.halted());
  }

  // Admits `task` under `limit`, or deals with its refusal.
  absl::Status Enter(CapacityLimit& limit, Task& task, SubmitMode mode);

  // Puts `task` in `run queue`, or leaves it and fails. Its room is the
  // caller's to take before, and to free after a failure.
  bool Enqueue(Task& task, RunQueue& run_queue);

  // Frees the room of a task that no worker ran.
  void ReleaseUnrun();

  // Wakes the workers that wait for their own queues to shrink.
  void NotifyProducers() { task_limit_.NotifyAll(); }

  // Counts an eviction and settles the future, which the caller has claimed.
  void Evict(FutureCore& future);

  // Runs the next task of `run queue`, if it has one.
  bool RunFrom(Worker& worker, RunQueue& run_queue);

  // Runs a task that has left a run queue.
  void RunTask(Worker& worker, Task& task, bool local, Sample sample);

  void StartSearching(Worker& worker) { idle_.StartSearching(worker.member); }
  void StopSearching(Worker& worker);

  // WorkerThreads::StartThread for a thread with no first task. A failure is
  // reported.
  bool StartIdleThread(WorkerThreads::StartRequest request);

  absl::Status ErrorAbout(absl::StatusCode code, absl::string_view what) const;
  absl::Status NoThreadError(const absl::Status& cause) const;
  absl::Status ForkedError() const;

  const ProcessForkDetector fork_detector_;
  const ErasedPolicies policies_;
  LiveOptions live_options_;
  const absl::Status closed_error_;
  WaitBoard& board_ = WaitBoard::Acquire(static_cast<ExecutorCore*>(this));
  Admission admission_;
  IdleSet idle_;
  RunQueue run_queue_;
  WorkerThreads threads_;

  // The outcomes that no worker counts for itself.
  struct alignas(kFalseSharingRange) Counters {
    Atomic<int64_t> found_full{0};
    Atomic<int64_t> rejected{0};
    Atomic<int64_t> ran_in_caller{0};
    Atomic<int64_t> evicted{0};
    Atomic<int64_t> expired{0};
    Atomic<int64_t> shed{0};
    Atomic<int64_t> cancelled{0};
    Atomic<int64_t> handed_back{0};
    // Corrections to the count of unfinished tasks: those that left a worker's
    // own queue without a worker, and resumptions that have taken room.
    Atomic<int64_t> drained_locally{0};
    Atomic<int64_t> admitted_resumptions{0};
    // About how many entries of cancelled tasks are still in the queues.
    Atomic<int64_t> stale_entries{0};
    Atomic<int64_t> unhandled_errors{0};
    Atomic<int64_t> spares_denied{0};
  } counters_;

 private:
  class TaskLimit final : public CapacityLimit {
   public:
    explicit TaskLimit(PoolCore& pool);
    AdmitResult TryEnter(Task& task, bool over_bound) override;
    AdmitResult ReplaceOldest(Task& task) override;
    bool RemoveExpired() override;

   private:
    Nanos next_expiry() const override { return pool_.deadlines_.earliest(); }

    PoolCore& pool_;
  };

  class StandIn;

  // pool_submit.cc
  AdmitDecision Decide(const PoolCounts& counts, Limits limits) const;
  AdmitDecision TryAdmit(Limits limits);
  bool AdmitPlainly();
  void Prepare(Task& task, SubmitMode mode);
  absl::Status EnqueueAdmitted(Task& task);
  absl::Status EnqueueLocally(Worker& worker, Task& task);
  void HoldBackProducer(Worker& worker);
  AdmitResult EnterWhileDraining(Task& task);
  absl::Status PushError(const RunQueue& run_queue) const;
  absl::Status Overflowed(CapacityLimit& limit, Task& task, SubmitMode mode);
  std::optional<RoomWait> PlanWait(const CapacityLimit& limit, const Task& task,
                                   SubmitMode mode);
  void RefuseTask(Task& task, const absl::Status& reason, SubmitMode mode);

  void WakeOrStartThread();

  // pool_jobs.cc
  void ForEachJobList(absl::FunctionRef<void(const JobList&)> visit) const;
  int64_t CountHolds() const;
  bool HasUnfinishedWork() const;
  absl::Status AddJobFromOutside(JobRecord& job);
  FutureCore::Inputs CollectJobs(size_t limit) const;

  // pool_waiters.cc
  void ReleaseDead(Atomic<int64_t>& counter, bool takes_room);
  bool TryRemoveStaleEntries(int64_t stale);

  // pool_work.cc
  void RunDequeued(Worker& worker, Dequeued entry, Sample sample);
  void RunResumed(Worker& worker, FutureCore& job, bool takes_room,
                  Sample sample);
  void RunClaimed(Worker& worker, FutureCore& future, bool local,
                  Sample sample);
  void DropClaimed(Worker& worker, FutureCore& future, bool local,
                   Atomic<int64_t>& counter, const absl::Status& reason);
  bool ShouldShed(const TaskMetadata& metadata);
  void WakeHelp();
  int CountBusy() const { return threads_.count() - idle_.idle(); }

  void Release(Worker& worker, bool local);
  void ReleaseResumption(Worker& worker);
  void CountCompleted(Worker& worker, bool local, RunResult result);
  bool TryRetireSurplus(Worker& worker);
  bool Spin(Worker& worker, int64_t streak);
  bool Park(Worker& worker);
  Nanos ExpiryOf(Worker& worker) const;
  bool Expire(Worker& worker);

  // pool_observe.cc
  RunResult RunTimed(Worker& worker, Sample sample,
                     const TaskMetadata* metadata,
                     absl::FunctionRef<RunResult()> run);
  int64_t CountUnfinished() const;
  absl::Duration OldestWait(bool any_queued) const;
  std::string DescribeWhatIsLeft() const;
  Nanos MonitorDrain();

  // pool_core.cc
  void Close(bool halt);
  bool AwaitDrain(Nanos deadline);
  bool KeptAliveByThisThread() const;
  void TakeQueued(RunQueue& run_queue, std::vector<Task>& tasks);
  void ForEachRunQueue(absl::FunctionRef<void(RunQueue&)> visit);

  // pool_resize.cc
  void StartThreadsForQueuedTasks();

  // Whether work can appear without passing admission, which starts threads.
  bool has_unadmitted_work() const {
    return policies_.preset == Preset::kStealing ||
           HasTimers(policies_.preset) || has_had_jobs_;
  }

  const absl::Status evicted_error_;
  const absl::Status shed_error_;
  const absl::Status no_memory_error_;
  const int cpus_;                            // That its threads may run on.
  mutable Atomic<int> cpus_within_quota_{0};  // Zero until it is needed.
  alignas(kFalseSharingRange) TaskLimit task_limit_;
  Atomic<bool> has_had_jobs_{false};
  Atomic<bool> disposed_{false};
  Atomic<bool> measured_{false};  // Whether MeasureLoad was ever called.
  mutable OldestWaitEstimator oldest_wait_;
  ErrorLog log_;

  alignas(kFalseSharingRange) JobList outside_jobs_{*this};  // No worker's.
  DeadlineIndex deadlines_{*this};
  WorkerIndices indices_{*this, live_options_};
  DrainMonitor drain_monitor_;
};

// `handle` must have come from a Pool.
inline PoolCore& PoolCoreOf(const Executor& handle) {
  return static_cast<PoolCore&>(*CoreOf(handle));
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_POOL_CORE_H_
