#ifndef DROVER_RUNTIME_INTERNAL_DUMP_JOB_REPORTER_H_
#define DROVER_RUNTIME_INTERNAL_DUMP_JOB_REPORTER_H_

#include <cstddef>
#include <string>
#include <unordered_set>
#include <vector>

#include "absl/strings/string_view.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/dump/await_graph.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/job_dump.h"

namespace drover::internal {

// Returns all that is listed on `executors`, each once, and the oldest first.
std::vector<ListedJob> ListJobs(const std::vector<Executor>& executors);

// Returns `job 1 "name"`, say.
std::string JobTitle(size_t number, absl::string_view name);

// Puts an AwaitGraph into words. Not all that is listed on an executor is a job
// to its user: a coroutine that another has called is a step of its caller's
// job, and the library lists some work of its own.
class JobReporter {
 public:
  explicit JobReporter(std::vector<ListedJob> listed);

  // Jobs are counted from zero here, in the order in which they were listed.
  size_t job_count() const { return jobs_.size(); }
  const ListedJob& job(size_t job) const { return listed_[jobs_[job]]; }
  SuspendedJob Describe(size_t job) const;

  std::vector<std::string> DescribeDeadlocks() const;

 private:
  using Index = AwaitGraph::Index;
  using Waits = std::vector<SuspendedJob::Wait>;

  void FindJobs();
  bool IsJob(Index node) const;
  std::string TitleOfOwner(Index node) const;

  // The step for a node, with no depth. Its `what` is empty if there is none.
  SuspendedJob::Wait StepFor(Index index) const;
  bool LeadsOn(Index index) const;
  void AddWaits(Index node, int depth, std::unordered_set<Index>& seen,
                Waits& waits) const;

  const std::vector<ListedJob> listed_;
  const AwaitGraph graph_;
  std::vector<Index> jobs_;
  // For each node, the number of the job that it is part of, or zero.
  std::vector<size_t> owners_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_DUMP_JOB_REPORTER_H_
