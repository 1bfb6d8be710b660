#include "drover/runtime/internal/task/job_list.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {
namespace {

// Every job reads this once, so it is the cheap clock.
Nanos JobClock(const ExecutorCore& executor) {
  return executor.real_time() ? CoarseNow() : executor.Clock();
}

}  // namespace

void JobCounts::AddTo(PoolStats& stats) const {
  // This is read first, so that it includes no job that `started` lacks.
  const int64_t ended = completed;
  stats.suspended += started - ended;
  stats.completed += ended;
  stats.failed += failed;
}

absl::Status JobRecord::Register(ExecutorCore& executor, bool counted) {
  counted_ = counted;
  // A job that moves keeps its age, unless it moves in or out of virtual time.
  const bool real_time = executor.real_time();
  if (std::exchange(real_time_, real_time) != real_time || since_ == kNever) {
    since_ = JobClock(executor);
  }
  absl::Status status = executor.AddJob(*this, counted);
  // ShutdownNow sets halted() and then locks each list. So either it finds this
  // job in a list, or this check sees halted().
  if (status.ok() && executor.halted()) future_.Cancel();
  return status;
}

void JobList::Collect(RecycledVector<Ref<FutureCore>>& futures,
                      size_t limit) const {
  const LockedCount::Lock lock(holds_);
  for (const JobRecord* job = jobs_.front();
       job != nullptr && futures.size() < limit; job = job->next_in_list()) {
    futures.push_back(Ref<FutureCore>::Share(&job->future_));
  }
}

void JobList::Collect(std::vector<ListedJob>& jobs) const {
  const LockedCount::Lock lock(holds_);
  const Nanos now = JobClock(executor_);
  for (const JobRecord* job = jobs_.front(); job; job = job->next_in_list()) {
    jobs.push_back({Ref<FutureCore>::Share(&job->future_), job->counted_,
                    std::max<Nanos>(now - job->since_, 0)});
  }
}

Nanos JobList::OldestAge() const {
  const LockedCount::Lock lock(holds_);
  const Nanos now = JobClock(executor_);
  Nanos since = now;
  for (const JobRecord* job = jobs_.front(); job; job = job->next_in_list()) {
    if (job->counted_) since = std::min(since, job->since_);
  }
  return now - since;
}

Hold::Hold(JobRecord& job)
    : list_(std::exchange(job.list_, nullptr)),
      counts_(std::exchange(job.counts_, nullptr)),
      kept_alive_(std::move(job.kept_alive_)),
      outer_(this_thread.holds) {
  if (list_ == nullptr) return;
  this_thread.holds = this;
  if (std::exchange(job.traced_, false)) list_->executor_.OnTracedJobLeft(job);
  const LockedCount::Lock lock(list_->holds_);
  list_->jobs_.Remove(job);
}

Hold::~Hold() {
  if (list_ == nullptr) return;
  this_thread.holds = outer_;
  if (counts_ != nullptr) --counts_->started;
  if (!restored_) list_->executor_.ReleaseHold(*list_);
}

void Hold::CountCompleted(bool succeeded) {
  JobCounts* const counts = std::exchange(counts_, nullptr);
  if (counts != nullptr) counts->CountCompleted(succeeded);
}

void Hold::Restore(JobRecord& job) {
  job.counts_ = std::exchange(counts_, nullptr);
  job.kept_alive_ = kept_alive_;
  if (list_ == nullptr) return;
  job.list_ = list_;
  restored_ = true;
  const LockedCount::Lock lock(list_->holds_);
  list_->jobs_.PushBack(job);
}

bool Hold::OnThisThread(const ExecutorCore& executor) {
  const Hold* hold = this_thread.holds;
  while (hold != nullptr && &hold->list_->executor_ != &executor) {
    hold = hold->outer_;
  }
  return hold != nullptr;
}

void JobEnd::CountCompleted(bool succeeded) {
  if (hold_) return hold_->CountCompleted(succeeded);
  JobList* const list = std::exchange(job_.list_, nullptr);
  if (list == nullptr) return;
  if (JobCounts* const counts = std::exchange(job_.counts_, nullptr)) {
    counts->CountCompleted(succeeded);
  }
  LockedCount::Lock holds(list->holds_);
  --holds.value;
  list->jobs_.Remove(job_);
}

}  // namespace drover::internal
