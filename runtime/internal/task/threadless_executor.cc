#include "drover/runtime/internal/task/threadless_executor.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_runner.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/thread.h"

namespace drover::internal {

// What TaskRunner needs. Room is the count of queued tasks here, so an entry's
// own flag is not used.
class ThreadlessExecutor::Host {
 public:
  explicit Host(ThreadlessExecutor& executor) : self_(executor) {}

  ExecutorCore& executor() const { return self_; }

  static std::optional<DropReason> Screen(FutureCore& /*task*/) {
    return std::nullopt;
  }

  void CountTask(bool /*room*/, const TaskMetadata* /*metadata*/,
                 absl::FunctionRef<RunResult()> body) {
    {
      const MutexLock lock(self_.mutex_);
      --self_.stats_.queued;
      ++self_.running_;
    }
    // A task with no future has no scope of its own.
    const RunScope scope(nullptr, &self_);
    const RunResult result = body();
    const MutexLock lock(self_.mutex_);
    --self_.running_;
    if (result != RunResult::kNotCounted) ++self_.stats_.completed;
    if (result == RunResult::kFailed) ++self_.stats_.failed;
  }

  void CountResumption(bool /*room*/, FutureCore& job,
                       absl::FunctionRef<RunResult()> body) {
    const auto count = [this, jobs = job.resumes_a_job() ? 1 : 0](int sign) {
      const MutexLock lock(self_.mutex_);
      self_.resumed_ += sign * jobs;
    };
    count(+1);
    body();
    count(-1);
  }

  void CountDrop(bool /*room*/, DropReason::Kind kind,
                 absl::FunctionRef<void()> body) {
    {
      const MutexLock lock(self_.mutex_);
      PoolStats& stats = self_.stats_;
      --stats.queued;
      ++(kind == DropReason::Kind::kExpired ? stats.expired : stats.cancelled);
    }
    body();
  }

  static void Complete(FutureCore& task) { task.Complete(); }
  static void OnStaleEntry() {}

 private:
  ThreadlessExecutor& self_;
};

PoolStats ThreadlessExecutor::Stats() const {
  const int threads = parallelism();
  const MutexLock lock(mutex_);
  PoolStats stats = stats_;
  job_counts_.AddTo(stats);
  const int64_t resumed = std::min<int64_t>(resumed_, stats.suspended);
  stats.suspended -= resumed;
  stats.active = std::min(running_ + resumed_, threads);
  stats.submitted = CountSubmitted(stats, running_ + resumed);
  return stats;
}

std::optional<int> ThreadlessExecutor::WorkerIndex() {
  const bool here =
      this_thread.executor == this || RunScope::CurrentExecutor() == this;
  return here ? std::optional(0) : std::nullopt;
}

void ThreadlessExecutor::MarkQueued(const Task& task) {
  ++stats_.queued;
  if (FutureCore* const future = TaskAccess::FutureOf(task)) {
    future->word().Enqueue(this, /*takes_room=*/true);
  }
}

Task ThreadlessExecutor::QueueResumption(FutureCore& job) {
  job.word().EnqueueResumption(this, /*takes_room=*/false);
  return TaskAccess::ForFuture(&job);
}

bool ThreadlessExecutor::Run(Task& entry) {
  return TaskRunner(Host(*this)).Run(entry, /*room=*/true);
}

void ThreadlessExecutor::RunAwaited(FutureCore& future) {
  TaskRunner(Host(*this))
      .Run(Dequeued::Claim(Ref<FutureCore>::Share(&future), this));
}

void ThreadlessExecutor::Fail(Dequeued entry, int64_t PoolStats::* counter,
                              Outcome reason) {
  if (entry.kind == Dequeued::Kind::kStale) return;
  if (entry.kind == Dequeued::Kind::kResumed) {
    FutureCore& job = *entry.future.release();
    job.RunAborted(reason);
    return job.Complete();
  }
  const bool cancelled = entry.kind == Dequeued::Kind::kCancelled;
  {
    const MutexLock lock(mutex_);
    --stats_.queued;
    ++(cancelled ? stats_.cancelled : stats_.*counter);
  }
  if (entry.kind == Dequeued::Kind::kPlain) reason.ReportUnread();
  if (entry.kind == Dequeued::Kind::kClaimed) {
    entry.future.release()->Fail(std::move(reason));
  }
}

absl::Status ThreadlessExecutor::Refuse(Task& task, absl::Status reason,
                                        SubmitMode mode) {
  if (mode != SubmitMode::kProbe) {
    const MutexLock lock(mutex_);
    ++stats_.rejected;
  }
  if (mode != SubmitMode::kTry) DropRefused(task, reason, this);
  return reason;
}

Ref<FutureCore> ThreadlessExecutor::RunOnFreshStack(FutureCore& future) {
  ThreadSpec spec = ThreadSpec::LikeThisThread();
  spec.stack_size = kSpareStackBytes;
  const IndexLoan loan;
  absl::StatusOr<Thread> thread =
      Thread::Start(std::move(spec), [&](const absl::Status& /*setup*/) {
        this_thread.executor_when_waiting = this;
        const WaitScope as_its_waiter;
        RunAsGuest([&] {
          RunAwaited(future);
          return absl::OkStatus();
        }).IgnoreError();
      });
  if (!thread.ok()) return {};
  thread->Join();
  return Ref<FutureCore>::Adopt(NewReady<void>(absl::OkStatus()));
}

}  // namespace drover::internal
