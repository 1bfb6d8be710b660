#include "drover/scheduler/internal/pool/pool_jobs.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/trace.h"

namespace drover::internal {

absl::Status PoolJobs::Add(JobRecord& job, bool counted) {
  if (pool_.forked()) return pool_.ForkedError();
  if (!pool_.has_unadmitted_work) pool_.has_unadmitted_work = true;
  const bool own = pool_.OnOwnWorker();
  if (own) {
    this_worker->jobs.Add(job);
  } else if (absl::Status status = AddFromOutside(job); !status.ok()) {
    return status;
  }
  if (counted) job.CountIn((own ? this_worker->jobs : outside_).counts());
  if (pool_.options.initial().trace && job.counted()) {
    // A job that is counted here began with the run that has just suspended it.
    // One that is counted on a strand began at some point in the strand's turn.
    BeginTrace(job, own && counted ? this_worker->timed_since : kNever);
  }
  return absl::OkStatus();
}

void PoolJobs::BeginTrace(JobRecord& job, Nanos start) const {
  const TaskMetadata* const metadata = job.future().metadata();
  const PoolOptions& options = pool_.options.initial();
  TryAllocate([&] {
    options.trace->BeginJob(
        &job, options.name,
        metadata != nullptr ? metadata->info().name : absl::string_view(),
        std::min(start, Now()));
    job.MarkTraced();
  });
}

void PoolJobs::EndTrace(const JobRecord& job) const {
  TryAllocate([&] { pool_.options.initial().trace->EndJob(&job, Now()); });
}

// A draining pool still takes the job, which may be one of its own coming back.
absl::Status PoolJobs::AddFromOutside(JobRecord& job) {
  if (!pool_.running() && !HasUnfinishedWork()) {
    return pool_.closed_error;
  }
  outside_.Add(job);
  // The last thread looks for holds and retires under the lock that StartThread
  // takes. So either it finds this hold and stays, or StartThread finds it
  // gone.
  for (;;) {
    const absl::StatusOr<bool> started =
        pool_.threads.StartThread({.ceiling = 1, .from_own_worker = false});
    if (pool_.threads.count() > 0) return absl::OkStatus();
    if (!started.ok() || !pool_.running()) {
      const Hold unlist(job);
      return started.ok() ? pool_.closed_error
                          : pool_.NoThreadError(started.status());
    }
    pool_.threads.AwaitStarts();
  }
}

void PoolJobs::Resume(FutureCore& job, bool last) {
  if (pool_.forked()) return;  // The job is the parent's to finish.
  // Once the job is queued it may end, and the pool with it.
  const bool own = pool_.OnOwnWorker();
  const auto keep_alive =
      Ref<ExecutorCore>::Share(own ? nullptr : &pool_.executor);

  // A pool of one size has its threads whatever is queued, so a resumption
  // there changes no count. A pool that can grow must know of the demand.
  const Limits limits = pool_.options.limits();
  const bool takes_room = limits.core < limits.max;
  if (takes_room) {
    pool_.admission.AdmitRegardless();
    ++pool_.counters.admitted_resumptions;
  }
  job.word().EnqueueResumption(&pool_.executor, takes_room);
  Task entry = TaskAccess::ForFuture(&job);
  if (own && job.resumes_a_job()) TaskAccess::SetOrigin(entry, this_worker);
  // A worker prefers its own queue both to its forks and to the shared queue.
  const bool local = own && this_worker->local != nullptr &&
                     (!last || (pool_.run_queue.empty() &&
                                !this_worker->local->forks().has_forks()));
  if (local) this_worker->has_pushed = true;
  (local ? *this_worker->local : pool_.run_queue).PushResumption(entry);
  pool_.Announce();

  if (!takes_room) return;
  const PoolCounts counts = pool_.admission.counts();
  const int64_t ahead = counts.waiting() - 1;
  if (ahead >= 0 && counts.threads < limits.max &&
      (ahead >= limits.capacity() ||
       pool_.policies.should_grow(
           {counts.threads, ahead, limits.capacity()}))) {
    pool_.StartIdleThread({.ceiling = limits.max, .if_tasks_wait = true});
  }
}

void PoolJobs::ReleaseHold(JobList& list) {
  // A worker will look at the holds itself when it has nothing else to do.
  if (pool_.OnOwnWorker() || pool_.forked()) {
    list.DropHold();
    return;
  }
  const auto keep_alive = Ref<ExecutorCore>::Share(&pool_.executor);
  if (!list.DropHold()) return;
  pool_.quiescence.OnWorkRemoved();
  if (!pool_.running() ||
      (pool_.options.threads_to_keep() == 0 && pool_.threads.count() == 1)) {
    pool_.idle.WakeAll();  // A thread may have stayed only for the holds.
  }
}

void PoolJobs::ForEachList(
    absl::FunctionRef<void(const JobList&)> visit) const {
  visit(outside_);
  for (const Worker* worker = pool_.threads.workers(); worker;
       worker = worker->next) {
    visit(worker->jobs);
  }
}

int64_t PoolJobs::CountHolds() const {
  int64_t holds = 0;
  ForEachList([&](const JobList& list) { holds += list.holds(); });
  return holds;
}

// It looks at queued, running and suspended work in the order in which a task
// passes through those states, so that one which is moving on is not missed.
bool PoolJobs::HasUnfinishedWork() const {
  if (pool_.admission.counts().unfinished > 0) return true;
  for (const Worker* worker = pool_.threads.workers(); worker;
       worker = worker->next) {
    if (!worker->between_tasks()) return true;
  }
  return CountHolds() > 0;
}

FutureCore::Inputs PoolJobs::Collect(size_t limit) const {
  FutureCore::Inputs jobs;
  ForEachList([&](const JobList& list) { list.Collect(jobs, limit); });
  return jobs;
}

}  // namespace drover::internal
