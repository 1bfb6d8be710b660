// PoolCore: the jobs that it has admitted and that have suspended. job_list.h
// has the invariant.

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool/pool_core.h"

namespace drover::internal {

absl::Status PoolCore::AddJob(JobRecord& job, bool counted) {
  if (fork_detector_.forked()) return ForkedError();
  if (!has_had_jobs_) has_had_jobs_ = true;
  const bool own = OnOwnWorker();
  if (own) {
    this_worker->jobs.Add(job);
  } else if (absl::Status status = AddJobFromOutside(job); !status.ok()) {
    return status;
  }
  if (counted) job.CountIn((own ? this_worker->jobs : outside_jobs_).counts());
  return absl::OkStatus();
}

// A draining pool still takes the job, which may be one of its own coming back.
absl::Status PoolCore::AddJobFromOutside(JobRecord& job) {
  if (state() != PoolState::kRunning && !HasUnfinishedWork()) {
    return closed_error_;
  }
  outside_jobs_.Add(job);
  // The last thread looks for holds and retires under the lock that StartThread
  // takes. So either it finds this hold and stays, or StartThread finds it
  // gone.
  for (;;) {
    const absl::StatusOr<bool> started =
        threads_.StartThread({.ceiling = 1, .from_own_worker = false});
    if (threads_.count() > 0) return absl::OkStatus();
    if (!started.ok() || state() != PoolState::kRunning) {
      const Hold unlist(job);
      return started.ok() ? closed_error_ : NoThreadError(started.status());
    }
    threads_.AwaitStarts();
  }
}

void PoolCore::Resume(FutureCore& job) {
  if (fork_detector_.forked()) return;  // The job is the parent's to finish.
  // Once the job is queued it may end, and the pool with it.
  const bool own = OnOwnWorker();
  const auto keep_alive = Ref<PoolCore>::Share(own ? nullptr : this);

  // A pool of one size has its threads whatever is queued, so a resumption
  // there changes no count. A pool that can grow must know of the demand.
  const Limits limits = live_options_.limits();
  const bool takes_room = limits.core < limits.max;
  if (takes_room) {
    admission_.AdmitRegardless();
    ++counters_.admitted_resumptions;
  }
  Task entry = TaskAccess::ForFuture(Ref<FutureCore>::Share(&job).release());
  job.word().Enqueue(this, takes_room);
  (own && this_worker->local != nullptr ? *this_worker->local : run_queue_)
      .PushResumption(entry);
  Announce();

  if (!takes_room) return;
  const PoolCounts counts = admission_.counts();
  const int64_t ahead = counts.waiting() - 1;
  if (ahead >= 0 && counts.threads < limits.max &&
      (ahead >= limits.capacity() ||
       policies_.should_grow({counts.threads, ahead, limits.capacity()}))) {
    StartIdleThread({.ceiling = limits.max, .if_tasks_wait = true});
  }
}

void PoolCore::ReleaseHold(JobList& list) {
  // A worker will look at the holds itself when it has nothing else to do.
  if (OnOwnWorker() || fork_detector_.forked())
    return static_cast<void>(list.DropHold());
  const auto keep_alive = Ref<PoolCore>::Share(this);
  if (list.DropHold() &&
      (state() != PoolState::kRunning ||
       (live_options_.threads_to_keep() == 0 && threads_.count() == 1))) {
    idle_.WakeAll();  // A thread may have stayed only for the holds.
  }
}

void PoolCore::ForEachJobList(
    absl::FunctionRef<void(const JobList&)> visit) const {
  visit(outside_jobs_);
  for (const Worker* worker = threads_.workers(); worker;
       worker = worker->next) {
    visit(worker->jobs);
  }
}

int64_t PoolCore::CountHolds() const {
  int64_t holds = 0;
  ForEachJobList([&](const JobList& list) { holds += list.holds(); });
  return holds;
}

// In the order in which a task passes through these states, so that one which
// is moving on is not missed.
bool PoolCore::HasUnfinishedWork() const {
  if (admission_.counts().unfinished > 0) return true;
  for (const Worker* worker = threads_.workers(); worker;
       worker = worker->next) {
    if (!worker->between_tasks()) return true;
  }
  return CountHolds() > 0;
}

FutureCore::Inputs PoolCore::CollectJobs(size_t limit) const {
  FutureCore::Inputs jobs;
  ForEachJobList([&](const JobList& list) { list.Collect(jobs, limit); });
  return jobs;
}

}  // namespace drover::internal
