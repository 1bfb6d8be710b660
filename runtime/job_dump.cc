#include "drover/runtime/job_dump.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/dump/job_reporter.h"

namespace drover {

std::string SuspendedJob::ToString() const {
  std::string text = absl::StrCat(
      internal::JobTitle(number, name), ", for ",
      absl::FormatDuration(absl::Trunc(age, absl::Milliseconds(1))),
      deadlocked ? ", deadlocked:" : ":");
  for (const Wait& wait : waits) {
    absl::StrAppend(&text, "\n",
                    std::string(2 * static_cast<size_t>(wait.depth + 1), ' '),
                    wait.what);
    if (wait.line != 0)
      absl::StrAppend(&text, " at ", wait.file, ":", wait.line);
  }
  return text;
}

std::string JobDump::ToString() const {
  if (jobs.empty()) return "no job is suspended\n";
  std::string text;
  for (const std::string& deadlock : deadlocks) {
    absl::StrAppend(&text, "deadlock: ", deadlock, "\n");
  }
  for (const SuspendedJob& job : jobs)
    absl::StrAppend(&text, job.ToString(), "\n");
  return text;
}

JobDump DumpJobs(const std::vector<Executor>& executors) {
  const internal::JobReporter reporter(internal::ListJobs(executors));
  JobDump dump = {.deadlocks = reporter.DescribeDeadlocks()};
  for (size_t i = 0; i < reporter.job_count(); ++i)
    dump.jobs.push_back(reporter.Describe(i));
  return dump;
}

}  // namespace drover
