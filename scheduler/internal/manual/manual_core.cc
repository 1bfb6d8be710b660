#include "drover/scheduler/internal/manual/manual_core.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/task/drain_monitor.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/pool/submit_guard.h"
#include "drover/scheduler/internal/timers/timer.h"

namespace drover::internal {

namespace {

// The clock stops short of the timers that are set for never.
constexpr Nanos kEndOfTime = kNever - 2;

absl::Status DestroyedError() {
  return absl::FailedPreconditionError("the ManualExecutor is destroyed");
}

}  // namespace

ManualCore::ManualCore(ManualOptions options)
    : ThreadlessExecutor(/*serial=*/false),
      options_(std::move(options)),
      older_(std::exchange(this_thread.executor_when_waiting, this)),
      random_(options_.seed.value_or(0)) {
  AddRef();  // For the thread's list.
}

// --- Taking tasks ---

bool ManualCore::accepting() const {
  return state() == PoolState::kRunning ||
         (state() == PoolState::kShuttingDown && this_thread.executor == this);
}

absl::Status ManualCore::Submit(Task& task, SubmitMode mode) {
  if (!task) return EmptyTaskError();
  std::unique_lock lock(mutex_);
  if (!accepting() &&
      (!IsTakenWhileDraining(mode) || state() == PoolState::kTerminated)) {
    lock.unlock();
    return Refuse(task, DestroyedError(), mode);
  }
  QueueDueTimers();
  Push(task);
  changed_.NotifyAll();
  return absl::OkStatus();
}

void ManualCore::Push(Task& task) {
  tasks_.push_back(std::move(task));
  MarkQueued(tasks_.back());
}

absl::Status ManualCore::AddJob(JobRecord& job, bool counted) {
  const MutexLock lock(mutex_);
  if (state() == PoolState::kTerminated) return DestroyedError();
  jobs_.Add(job);
  job.KeepAlive(*this);
  if (counted) job.CountIn(job_counts_);
  return absl::OkStatus();
}

void ManualCore::Resume(FutureCore& job) {
  const auto keep_alive = Ref<ManualCore>::Share(this);
  const MutexLock lock(mutex_);
  QueueDueTimers();
  tasks_.push_back(QueueResumption(job));
  changed_.NotifyAll();
}

void ManualCore::ReleaseHold(JobList& list) {
  const auto keep_alive = Ref<ManualCore>::Share(this);
  if (list.DropHold()) changed_.NotifyAll();
}

// --- Running tasks ---

int64_t ManualCore::AdvanceBy(Nanos duration) {
  const Nanos end = std::min(After(now_, duration), kEndOfTime);
  const FreshNesting nesting;
  ++advancing_;
  ExecutorCore* const outer = std::exchange(this_thread.executor, this);
  int64_t ran = 0;
  for (Task task; (task = NextTask(end));) ran += Run(task) ? 1 : 0;
  this_thread.executor = outer;
  --advancing_;
  return ran;
}

Task ManualCore::NextTask(Nanos end) {
  const MutexLock lock(mutex_);
  for (QueueDueTimers(); tasks_.empty(); QueueDueTimers()) {
    if (now_ >= end) return {};
    now_ = std::clamp(timers_.NextDeadline(), now_.load(), end);
  }
  if (now_ > end) {
    // A waiting task took the clock past the end. Periodic tasks that came due
    // by that are left for the next call, or this one might never return.
    const auto next = std::ranges::find_if(tasks_, [end](const Task& task) {
      const Timer* const timer = FutureCast<Timer>(TaskAccess::FutureOf(task));
      return timer == nullptr || !timer->repeats() || timer->deadline() <= end;
    });
    if (next == tasks_.end()) return {};
    std::rotate(tasks_.begin(), next, next + 1);
  } else if (options_.seed) {
    const auto chosen = static_cast<size_t>(random_() % tasks_.size());
    if (chosen != 0) std::swap(tasks_[chosen], tasks_.front());
  }
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

Ref<FutureCore> ManualCore::RunOnSpareThread(FutureCore& future,
                                             SpareReason reason) {
  return reason == SpareReason::kStackIsDeep ? RunOnFreshStack(future)
                                             : Ref<FutureCore>();
}

// --- Timers ---

void ManualCore::QueueDueTimers() {
  const auto enqueue = [this](Task& timer) {
    Push(timer);
    return true;
  };
  while (timers_.QueueDue(now_, enqueue)) {
  }
}

// A timer's waiter asks again once it has nothing else to run, since only then
// may time pass.
Nanos ManualCore::PollDelayed(FutureCore& future) {
  const MutexLock lock(mutex_);
  QueueDueTimers();
  return timers_.DeadlineOf(future);
}

bool ManualCore::TryReach(Nanos time) {
  const MutexLock lock(mutex_);
  if (advancing_ == 0 || time > kEndOfTime) return false;
  now_ = std::max(now_.load(), time);
  QueueDueTimers();
  return true;
}

Nanos ManualCore::Jitter(Nanos most) {
  const MutexLock lock(mutex_);
  return static_cast<Nanos>(random_() % (static_cast<uint64_t>(most) + 1));
}

// There is always room here, so the executor is being destroyed.
void ManualCore::OnNotArmed(Task& timer) {
  if (!accepting()) {
    Refuse(timer, DestroyedError(), SubmitMode::kExecute).IgnoreError();
    return;
  }
  {
    const MutexLock lock(mutex_);
    ++stats_.cancelled;
  }
  DropTask(timer, {CancelledBeforeStart()});
}

void ManualCore::OnInvalid(Timer& timer, absl::string_view problem) {
  Task task = TaskAccess::ForFuture(&timer);
  Refuse(task, absl::InvalidArgumentError(problem), SubmitMode::kExecute)
      .IgnoreError();
}

// --- Ending and observing ---

void ManualCore::Close() {
  state_ = PoolState::kShuttingDown;
  timers_.OnShutdown();
  timers_.CancelLaterThan(now_);
  Drain();
  SubmitGuard::AwaitOthers(static_cast<ExecutorCore*>(this));
  for (ExecutorCore** link = &this_thread.executor_when_waiting;
       *link != nullptr; link = &static_cast<ManualCore*>(*link)->older_) {
    if (*link != this) continue;
    *link = older_;
    return DropRef();
  }
}

// Runs what is ready, and waits for the suspended jobs.
void ManualCore::Drain() {
  DrainMonitor monitor;
  const auto describe = [this] {
    FutureCore::Inputs jobs;
    jobs_.Collect(jobs, kMostNamed);
    return "a ManualExecutor is being destroyed" + DescribeJobs(jobs);
  };
  for (int64_t progress = 0;;) {
    const EventCount::Ticket ticket = changed_.Prepare();
    if (const int64_t ran = AdvanceBy(0); ran > 0) {
      progress += ran;
      continue;
    }
    std::unique_lock lock(mutex_);
    if (!tasks_.empty()) continue;
    if (jobs_.holds() == 0 || Hold::OnThisThread(*this)) {
      state_ = PoolState::kTerminated;
      return;
    }
    lock.unlock();
    changed_.Wait(ticket, monitor.Check(progress, Now(), *this, describe));
  }
}

void ManualCore::Report(const absl::Status& error) {
  {
    const MutexLock lock(mutex_);
    ++stats_.unhandled_errors;
  }
  log_.Deliver(state() == PoolState::kTerminated ? nullptr : &options_.on_error,
               "a ManualExecutor", error);
}

PoolStats ManualCore::Stats() const {
  PoolStats stats = ThreadlessExecutor::Stats();
  PoolStats timers;
  timers_.AddStats(timers);
  stats.timers = timers.timers;
  stats.queued += timers.timers;
  stats.cancelled += timers.cancelled;
  stats.submitted += timers.timers + timers.cancelled;
  return stats;
}

}  // namespace drover::internal
