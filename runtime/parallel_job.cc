#include "drover/runtime/parallel_job.h"

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/promise.h"

namespace drover::extension {

// The task owns `job`. It returns the future of the work, so it is kept until
// that has ended, and is what the executor counts.
Future<void> ParallelJob::Submit(const Executor& executor,
                                 std::unique_ptr<ParallelJob> job,
                                 int parallelism, TaskOptions options) {
  if (parallelism < 1) {
    return MakeFailedFuture<void>(absl::InvalidArgumentError(
        absl::StrCat("parallelism (", parallelism, ") must be at least 1")));
  }
  auto start = [executor, job = std::move(job), parallelism] {
    // A task that ShutdownNow hands back may be run on another executor.
    internal::ExecutorCore* const host = internal::RunScope::CurrentExecutor();
    return internal::FutureAccess::Adopt<void>(
        internal::ParallelJobCore::Launch(
            *job, host != nullptr ? *host : *internal::CoreOf(executor),
            parallelism));
  };
  internal::ExecutorCore& core = *internal::CoreOf(executor);
  return internal::SubmitBy<internal::ParallelJobCore::AdmittedTask>(
      internal::SubmitMode::kExecute, core,
      core.NewMetadata(std::move(options)), std::move(start));
}

}  // namespace drover::extension
