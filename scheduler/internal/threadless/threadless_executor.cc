#include "drover/scheduler/internal/threadless/threadless_executor.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

PoolStats ThreadlessExecutor::Stats() const {
  const MutexLock lock(mutex_);
  PoolStats stats = stats_;
  job_counts_.AddTo(stats);
  const int64_t resumed = std::min<int64_t>(resumed_, stats.suspended);
  stats.suspended -= resumed;
  stats.active = running_ + resumed_ > 0 ? 1 : 0;
  stats.submitted = CountSubmitted(stats, running_ + resumed);
  return stats;
}

std::optional<int> ThreadlessExecutor::WorkerIndex() {
  const bool here =
      this_thread.executor == this || RunScope::CurrentExecutor() == this;
  return here ? std::optional(0) : std::nullopt;
}

void ThreadlessExecutor::Push(Task& task) {
  FutureCore* const future = TaskAccess::FutureOf(task);
  tasks_.push_back(std::move(task));
  ++stats_.queued;
  if (future != nullptr) future->word().Enqueue(this, /*takes_room=*/true);
}

void ThreadlessExecutor::PushResumption(FutureCore& job) {
  job.AddRef();
  tasks_.push_back(TaskAccess::ForFuture(&job));
  job.word().Enqueue(this, /*takes_room=*/false);
}

Task ThreadlessExecutor::Pop(size_t index) {
  if (index != 0) std::swap(tasks_[index], tasks_.front());
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

bool ThreadlessExecutor::Run(Task& task) {
  return RunDequeued(Dequeued::Claim(task, this), &task);
}

void ThreadlessExecutor::RunAwaited(FutureCore& future) {
  RunDequeued(Dequeued::Claim(Ref<FutureCore>::Share(&future), this), nullptr);
}

bool ThreadlessExecutor::RunDequeued(Dequeued entry, Task* plain) {
  if (entry.kind == Dequeued::Kind::kResumed) {
    RunResumed(*entry.future.release());
    return true;
  }
  const bool live = entry.kind == Dequeued::Kind::kPlain ||
                    entry.kind == Dequeued::Kind::kClaimed;
  if (!live || (entry.future && entry.future->Expired(this))) {
    Fail(std::move(entry), &PoolStats::expired,
         {live ? ExpiredError() : absl::OkStatus()});
    return live;
  }

  std::unique_lock lock(mutex_);
  --stats_.queued;
  ++running_;
  lock.unlock();
  FutureCore* const future = entry.future.release();
  RunResult result = RunResult::kSucceeded;
  if (future != nullptr) {
    result = future->Run(this, /*counted=*/true);
  } else if (const RunScope scope(nullptr, this);
             !TaskAccess::Run(*plain, this)) {
    result = RunResult::kFailed;
  }
  lock.lock();
  --running_;
  if (result != RunResult::kNotCounted) ++stats_.completed;
  if (result == RunResult::kFailed) ++stats_.failed;
  lock.unlock();
  if (future != nullptr) future->Complete();
  return true;
}

void ThreadlessExecutor::RunResumed(FutureCore& job) {
  const auto count = [this, jobs = job.resumes_a_job() ? 1 : 0](int sign) {
    const MutexLock lock(mutex_);
    resumed_ += sign * jobs;
  };
  count(+1);
  job.Run(this, /*counted=*/true);
  count(-1);
  job.Complete();
}

void ThreadlessExecutor::Fail(Dequeued entry, int64_t PoolStats::* counter,
                              Outcome reason) {
  if (entry.kind == Dequeued::Kind::kStale) return;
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

}  // namespace drover::internal
