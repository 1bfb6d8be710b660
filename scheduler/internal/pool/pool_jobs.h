#ifndef DROVER_SCHEDULER_INTERNAL_POOL_POOL_JOBS_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_POOL_JOBS_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/scheduler/internal/pool/pool_shared.h"

namespace drover::internal {

// The jobs that a pool has admitted and that have suspended. job_list.h has the
// invariant. Thread-safe.
class PoolJobs {
 public:
  explicit PoolJobs(PoolShared& pool) : pool_(pool), outside_(pool.executor) {}

  // As in ExecutorCore.
  absl::Status Add(JobRecord& job, bool counted);
  void Resume(FutureCore& job, bool last);
  void ReleaseHold(JobList& list);
  void EndTrace(const JobRecord& job) const;

  void ForEachList(absl::FunctionRef<void(const JobList&)> visit) const;
  int64_t CountHolds() const;

  // The futures of at most `limit` jobs.
  FutureCore::Inputs Collect(size_t limit = SIZE_MAX) const;

 private:
  absl::Status AddFromOutside(JobRecord& job);
  void BeginTrace(JobRecord& job, Nanos start) const;
  bool HasUnfinishedWork() const;

  PoolShared& pool_;
  // The jobs that first suspended on a thread that is no worker.
  alignas(kFalseSharingRange) JobList outside_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_POOL_JOBS_H_
