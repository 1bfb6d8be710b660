// The engine under all six executors. It puts the parts of a pool together, and
// is itself in charge only of the pool's life cycle.
//
//   Submit -> TaskIntake -> RunQueue -> WorkerLoop -> PoolRunner
//                              ^            ^             |
//                              |       WorkSources        | a job suspends
//                              `-------- PoolJobs <-------'
//
// Each part works on PoolShared, and knows only parts that are declared before
// it here. By itself the engine is a ThreadPool. Stealing and timers are
// WorkSources.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_POOL_CORE_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_POOL_CORE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/error_log.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/worker_indices.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/config/erased_policies.h"
#include "drover/scheduler/internal/monitor/pool_monitor.h"
#include "drover/scheduler/internal/pool/pool_jobs.h"
#include "drover/scheduler/internal/pool/pool_runner.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/spare_threads.h"
#include "drover/scheduler/internal/pool/stale_entries.h"
#include "drover/scheduler/internal/pool/task_intake.h"
#include "drover/scheduler/internal/pool/work_source.h"
#include "drover/scheduler/internal/pool/worker_threads.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

class PoolCore final : public WorkerThreads::Delegate {
 public:
  PoolCore(ErasedPolicies policies, PoolOptions options);

  // Only before the pool is used. Workers ask the latest source first.
  void AddSource(std::unique_ptr<WorkSource> source);

  PoolShared& shared() { return shared_; }
  PoolMonitor& monitor() { return monitor_; }
  TaskIntake& intake() { return intake_; }
  PoolRunner& runner() { return runner_; }

  // --- See Pool for these ---

  void Shutdown();
  std::vector<Task> ShutdownNow();
  absl::Status AwaitTermination(absl::Duration timeout);
  absl::Status AwaitIdle(absl::Duration timeout);
  void Pause();
  void Unpause();
  std::vector<Task> TakeQueued();
  bool Prestart();
  absl::Status Reconfigure(const PoolOptions& change);
  PoolOptions options() const { return shared_.options.current(); }

  // The pool object's destructor.
  void Dispose();

  // --- ExecutorCore ---

  absl::Status Submit(Task& task, SubmitMode mode) override;
  bool TrySubmitNew(FutureCore& task) override;
  bool accepting() const override {
    return !shared_.forked() && shared_.Accepts(!shared_.running());
  }
  void RemoveCancelled(FutureCore& task) override {
    stale_entries_.RemoveCancelled(task);
  }
  void RunUnqueued(absl::FunctionRef<void()> run) override {
    runner_.RunUnqueued(run);
  }
  bool takes_guests() const override { return !serial(); }
  absl::Status RunAsGuest(absl::FunctionRef<absl::Status()> run) override;

  absl::Status AddJob(JobRecord& job, bool counted) override {
    return jobs_.Add(job, counted);
  }
  void Resume(FutureCore& job) override { jobs_.Resume(job, /*last=*/false); }
  void ResumeLast(FutureCore& job) override {
    jobs_.Resume(job, /*last=*/true);
  }
  bool TryResumeNext(FutureCore& job) override {
    return runner_.TryResumeNext(job);
  }
  bool TrySkipYield() override { return runner_.TrySkipYield(); }
  void ReleaseHold(JobList& list) override { jobs_.ReleaseHold(list); }
  void OnTracedJobLeft(const JobRecord& job) override { jobs_.EndTrace(job); }
  void ForEachJobList(
      absl::FunctionRef<void(const JobList&)> visit) const override {
    if (!shared_.forked()) jobs_.ForEachList(visit);
  }

  void RunAwaited(FutureCore& future) override { runner_.RunAwaited(future); }
  Nanos PollDelayed(FutureCore& future) override;
  bool has_idle_thread() const override {
    return shared_.threads.any_starting() || shared_.idle.idle() > 0;
  }
  Ref<FutureCore> RunOnSpareThread(FutureCore& future,
                                   SpareReason reason) override {
    return spares_.Run(future, reason);
  }

  void Report(const absl::Status& error) override;
  PoolStats Stats() const override { return monitor_.Stats(); }
  PoolState state() const override { return shared_.threads.state(); }
  std::optional<int> WorkerIndex() override { return indices_.Get(); }
  int parallelism() const override;

 private:
  std::unique_ptr<Worker> NewWorker() override;
  void OnThreadAdded() override { shared_.board.CountNewThread(); }
  void OnThreadStarted() override { shared_.board.AddThisThread(); }
  void Work(Worker& worker) override;

  void Close(bool halt);
  bool AwaitDrain(Nanos deadline);
  bool KeptAliveByThisThread() const;
  void DescribeWait(WaitEdges& edges) const;

  // Takes what `wanted` accepts out of all the run queues, and frees its room.
  std::vector<Task> Dequeue(absl::FunctionRef<bool(const Task&)> wanted,
                            int64_t limit);

  // What ShutdownNow and TakeQueued return: the inner tasks of `jobs` and of
  // the entries that `filter` has left, and then `unstarted`.
  std::vector<Task> HandBackAll(const FutureCore::Inputs& jobs,
                                const HandBackFilter& filter,
                                std::vector<Task> unstarted);

  PoolShared shared_;
  WorkerIndices indices_{*this, shared_.options.index_limit()};
  PoolJobs jobs_{shared_};
  PoolMonitor monitor_{shared_, jobs_};
  StaleEntries stale_entries_{shared_, jobs_};
  TaskIntake intake_{shared_, stale_entries_};
  PoolRunner runner_{shared_, monitor_, stale_entries_};
  SpareThreads spares_{shared_, indices_};

  mutable Atomic<int> cpus_within_quota_{0};  // Zero until it is needed.
  Atomic<bool> disposed_{false};
  ErrorLog log_;
};

// Returns `executor` as a pool if this thread is one of its workers, or null.
inline PoolCore* AsOwnPool(ExecutorCore& executor) {
  return this_thread.executor == &executor && this_worker != nullptr &&
                 &this_worker->pool->executor == &executor
             ? &static_cast<PoolCore&>(executor)
             : nullptr;
}

// `handle` must have come from a Pool.
inline PoolCore& PoolCoreOf(const Executor& handle) {
  return static_cast<PoolCore&>(*CoreOf(handle));
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_POOL_CORE_H_
