#include "drover/scheduler/internal/list_core.h"

#include <cstddef>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/task_access.h"
#include "drover/runtime/internal/thread_context.h"

namespace drover::internal {

PoolStats ListCore::Stats() const {
  const MutexLock lock(mutex_);
  PoolStats stats = stats_;
  stats.active = running_ > 0 ? 1 : 0;
  stats.submitted = CountSubmitted(stats, running_);
  return stats;
}

std::optional<int> ListCore::WorkerIndex() const {
  return this_thread.Own(this) != nullptr ? std::optional(0) : std::nullopt;
}

void ListCore::Push(Task& task) {
  FutureCore* const future = TaskAccess::FutureOf(task);
  tasks_.push_back(std::move(task));
  ++stats_.queued;
  if (future != nullptr) future->Enqueue(this, /*local=*/false);
}

Task ListCore::Pop(size_t index) {
  std::swap(tasks_[index], tasks_.front());
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

bool ListCore::IsOver(const Dequeued& entry) {
  if (entry.kind != Dequeued::Kind::kCancelled)
    return entry.kind == Dequeued::Kind::kStale;
  const MutexLock lock(mutex_);
  --stats_.queued;
  ++stats_.cancelled;
  return true;
}

bool ListCore::Run(Task& task) {
  Dequeued entry = Dequeued::Claim(task);
  if (IsOver(entry)) return false;
  RunClaimed(&task, entry.future.release());
  return true;
}

Nanos ListCore::RunAwaited(FutureCore& future, FutureWord::Snapshot seen) {
  if (!seen.queued()) return kNever;
  if (!future.ClaimQueued(seen)) return 0;
  RunClaimed(nullptr, &future);
  return 0;
}

void ListCore::RunClaimed(Task* task, FutureCore* future) {
  const bool expired = future != nullptr && future->Expired(this);
  std::unique_lock lock(mutex_);
  --stats_.queued;
  if (expired) {
    ++stats_.expired;
    lock.unlock();
    return future->Fail(ExpiredError());
  }
  ++running_;
  lock.unlock();
  const bool succeeded =
      future != nullptr ? future->Run(this) : TaskAccess::Run(*task, this);
  lock.lock();
  --running_;
  ++stats_.completed;
  if (!succeeded) ++stats_.failed;
  lock.unlock();
  if (future != nullptr) future->Complete();
}

bool ListCore::Fail(Task& task, const Outcome& reason) {
  Dequeued entry = Dequeued::Claim(task);
  if (IsOver(entry)) return false;
  FutureCore* const future = entry.future.release();
  {
    const MutexLock lock(mutex_);
    --stats_.queued;
    ++(absl::IsCancelled(reason.status) ? stats_.cancelled : stats_.rejected);
  }
  task = Task();
  if (future != nullptr) future->Fail(reason.status, reason.if_unread, this);
  return future == nullptr;
}

absl::Status ListCore::Refuse(Task& task, absl::Status reason, Entry entry) {
  {
    const MutexLock lock(mutex_);
    ++stats_.rejected;
  }
  if (entry != Entry::kTry) DropRefused(task, reason, this);
  return reason;
}

}  // namespace drover::internal
