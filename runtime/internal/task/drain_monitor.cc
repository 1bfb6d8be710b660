#include "drover/runtime/internal/task/drain_monitor.h"

#include <cstdint>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/task/task_metadata.h"

namespace drover::internal {

Nanos DrainMonitor::Check(int64_t progress, Nanos now, ErrorSink& sink,
                          absl::FunctionRef<std::string()> describe) {
  {
    const MutexLock lock(mutex_);
    if (reported_) return kNever;
    if (std::exchange(progress_, progress) != progress || since_ == kNever) {
      since_ = now;
    }
    if (now - since_ < kPatience) return since_ + kPatience;
    reported_ = true;
  }
  sink.Report(absl::DeadlineExceededError(
      absl::StrCat("a drain has stood still for 10 s: ", describe())));
  return kNever;
}

std::string DescribeJobs(const FutureCore::Inputs& jobs) {
  std::string text;
  for (const Ref<FutureCore>& job : jobs) {
    const TaskMetadata* const metadata = job->metadata();
    const std::string clause =
        metadata == nullptr || metadata->name.empty()
            ? "; an unnamed job has not ended"
            : absl::StrCat("; job \"", absl::Utf8SafeCEscape(metadata->name),
                           "\" has not ended");
    // A job is listed once for itself, and once for each of its coroutines.
    if (!absl::StrContains(text, clause)) text += clause;
  }
  return text;
}

}  // namespace drover::internal
