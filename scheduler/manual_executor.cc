#include "drover/scheduler/manual_executor.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/base/error_log.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/task/drain_monitor.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/promise.h"
#include "drover/runtime/thread.h"
#include "drover/scheduler/internal/threadless/threadless_executor.h"
#include "drover/scheduler/internal/timers/timer.h"
#include "drover/scheduler/internal/timers/timer_wheel.h"

namespace drover {
namespace internal {
namespace {

class ManualCore final : public ThreadlessExecutor, public TimerHost {
 public:
  explicit ManualCore(ManualOptions options)
      : ThreadlessExecutor(/*serial=*/false),
        TimerHost(static_cast<ExecutorCore&>(*this)),
        options_(std::move(options)),
        older_(std::exchange(this_thread.manual, this)),
        random_(options_.seed.value_or(0)) {
    AddRef();  // For the thread's list.
  }

  int64_t AdvanceBy(Nanos duration) {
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

  void Close() {
    state_ = PoolState::kShuttingDown;
    Drain();
    for (ExecutorCore** link = &this_thread.manual; *link != nullptr;
         link = &static_cast<ManualCore*>(*link)->older_) {
      if (*link != this) continue;
      *link = older_;
      return DropRef();
    }
  }

  absl::Status Submit(Task& task, SubmitMode mode) override {
    if (!task) return EmptyTaskError();
    std::unique_lock lock(mutex_);
    if (!accepting() &&
        (!IsTakenWhileDraining(mode) || state() == PoolState::kTerminated)) {
      lock.unlock();
      return Refuse(task, Closed(), mode);
    }
    QueueDueTimers();
    Push(task);
    changed_.NotifyAll();
    return absl::OkStatus();
  }

  absl::Status AddJob(JobRecord& job, bool counted) override {
    const MutexLock lock(mutex_);
    if (state() == PoolState::kTerminated) return Closed();
    jobs_.Add(job);
    job.KeepAlive(*this);
    if (counted) job.CountIn(job_counts_);
    return absl::OkStatus();
  }

  void Resume(FutureCore& job) override {
    const auto keep_alive = Ref<ManualCore>::Share(this);
    const MutexLock lock(mutex_);
    QueueDueTimers();
    PushResumption(job);
    changed_.NotifyAll();
  }

  void ReleaseHold(JobList& list) override {
    const auto keep_alive = Ref<ManualCore>::Share(this);
    if (list.DropHold()) changed_.NotifyAll();
  }

  // A waiter whose stack is deep lends its place to a new thread, and sleeps
  // meanwhile. So one thread at a time still runs the tasks.
  Ref<FutureCore> RunOnSpareThread(FutureCore& future,
                                   SpareReason reason) override {
    if (reason != SpareReason::kStackIsDeep) return {};
    ThreadSpec spec = ThreadSpec::LikeThisThread();
    spec.stack_size = kSpareStackBytes;
    absl::StatusOr<Thread> thread =
        Thread::Start(std::move(spec), [&](const absl::Status& /*setup*/) {
          this_thread.manual = this;
          const WaitScope as_its_waiter;
          RunAwaited(future);
        });
    if (!thread.ok()) return {};
    thread->Join();
    return TakeCore(MakeReadyFuture());
  }

  void Report(const absl::Status& error) override {
    {
      const MutexLock lock(mutex_);
      ++stats_.unhandled_errors;
    }
    log_.Deliver(
        state() == PoolState::kTerminated ? nullptr : &options_.on_error,
        "a ManualExecutor", error);
  }

  PoolStats Stats() const override {
    PoolStats stats = ThreadlessExecutor::Stats();
    const MutexLock lock(mutex_);
    stats.timers = wheel_.size();
    stats.queued += stats.timers;
    stats.submitted += stats.timers;
    return stats;
  }

  // A timer's waiter asks again once it has nothing else to run, since only
  // then may time pass.
  Nanos PollTimer(FutureCore& future) override {
    const MutexLock lock(mutex_);
    QueueDueTimers();
    const Timer* const timer = future.as_timer();
    return timer != nullptr && timer->linked() ? timer->deadline() : kNever;
  }

  bool TrySkipTo(Nanos time) override {
    const MutexLock lock(mutex_);
    if (advancing_ == 0 || time > kEndOfTime) return false;
    now_ = std::max(now_.load(), time);
    QueueDueTimers();
    return true;
  }

  PoolState state() const override { return state_; }
  bool accepting() const override {
    return state() == PoolState::kRunning ||
           (state() == PoolState::kShuttingDown &&
            this_thread.executor == this);
  }
  bool real_time() const override { return false; }

  Nanos Clock() const override { return now_; }
  absl::Time WallClock() const override {
    return options_.start + absl::Nanoseconds(Clock());
  }

  Nanos Jitter(Nanos most) override {
    if (most <= 0) return 0;
    const MutexLock lock(mutex_);
    return static_cast<Nanos>(random_() % (static_cast<uint64_t>(most) + 1));
  }

  void Arm(Timer& timer, Nanos now) override {
    std::unique_lock lock(mutex_);
    if (!accepting()) {
      lock.unlock();
      return RefuseTimer(timer, Closed());
    }
    AddRef();  // Until Forget.
    timer.AttachTo(*this);
    wheel_.Insert(timer, now);
  }

  void Refuse(Timer& timer, absl::string_view problem) override {
    RefuseTimer(timer, absl::InvalidArgumentError(problem));
  }

  bool Rearm(Timer& timer, Nanos deadline, Nanos now) override {
    const MutexLock lock(mutex_);
    if (state() != PoolState::kRunning || !timer.word().Unclaim()) return false;
    timer.set_deadline(deadline);
    wheel_.Insert(timer, now);
    return true;
  }

  bool Move(Timer& timer, Nanos deadline, Nanos now) override {
    const MutexLock lock(mutex_);
    return timer.word().home() == this && timer.MoveIn(wheel_, deadline, now);
  }

  void Forget(Timer& timer) override {
    const auto from_arm = Ref<ManualCore>::Adopt(this);
    const MutexLock lock(mutex_);
    if (!timer.linked()) return;
    wheel_.Remove(timer);
    ++stats_.cancelled;
    timer.DropRef();  // The wheel's. The caller has another.
  }

 private:
  using ThreadlessExecutor::Refuse;

  // Short of the timers that are for never.
  static constexpr Nanos kEndOfTime = kNever - 2;

  static absl::Status Closed() {
    return absl::FailedPreconditionError("the ManualExecutor is destroyed");
  }

  // Runs what is ready, cancels later timers, and waits for the suspended jobs.
  void Drain() {
    DrainMonitor monitor;
    const auto describe = [this] {
      FutureCore::Inputs jobs;
      jobs_.Collect(jobs, kMostNamed);
      return "a ManualExecutor is being destroyed" + DescribeJobs(jobs);
    };
    for (int64_t progress = 0;;) {
      const EventCount::Ticket ticket = changed_.Prepare();
      if (const int64_t done = CancelLaterTimers() + AdvanceBy(0); done > 0) {
        progress += done;
        continue;
      }
      std::unique_lock lock(mutex_);
      if (!tasks_.empty()) continue;
      if (jobs_.holds() == 0 || Hold::OnThisThread(*this)) {
        state_ = PoolState::kTerminated;
        return;
      }
      lock.unlock();
      changed_.Wait(ticket,
                    monitor.Check(progress, internal::Now(), *this, describe));
    }
  }

  void RefuseTimer(Timer& timer, absl::Status reason) {
    Task task = TaskAccess::ForFuture(&timer);
    Refuse(task, std::move(reason), SubmitMode::kExecute).IgnoreError();
  }

  void QueueDueTimers() {
    while (TimerNode* const node = wheel_.PopDue(now_)) {
      Task task = TaskAccess::ForFuture(static_cast<Timer*>(node));
      Push(task);
    }
  }

  // Empty once there is nothing to run by `end`, which is then the time.
  Task NextTask(Nanos end) {
    const MutexLock lock(mutex_);
    for (QueueDueTimers(); tasks_.empty(); QueueDueTimers()) {
      if (now_ >= end) return {};
      now_ = std::min(end, wheel_.next_deadline());
    }
    if (now_ > end) {
      // A waiting task took the clock past the end. Periodic tasks that came
      // due by that are left for the next call, or this one might never return.
      const auto next = std::ranges::find_if(tasks_, [end](const Task& task) {
        FutureCore* const future = TaskAccess::FutureOf(task);
        return future == nullptr || !future->periodic() ||
               future->as_timer()->deadline() <= end;
      });
      if (next == tasks_.end()) return {};
      std::rotate(tasks_.begin(), next, next + 1);
      return Pop(0);
    }
    return Pop(options_.seed ? random_() % tasks_.size() : 0);
  }

  int64_t CancelLaterTimers() {
    std::vector<Task> cancelled;  // By being destroyed, once the lock is free.
    const MutexLock lock(mutex_);
    QueueDueTimers();
    while (TimerNode* const node = wheel_.PopEarliest()) {
      cancelled.push_back(TaskAccess::ForFuture(static_cast<Timer*>(node)));
      ++stats_.cancelled;
    }
    return std::ssize(cancelled);
  }

  const ManualOptions options_;
  Atomic<PoolState> state_{PoolState::kRunning};
  Atomic<int> advancing_{0};
  ErrorLog log_;
  JobList jobs_{*this};
  EventCount changed_;   // A task was queued, or the last job has ended.
  ExecutorCore* older_;  // The one that its thread made before it.

  // Written under `mutex_`.
  Atomic<Nanos> now_{0};
  std::mt19937_64 random_;
  TimerWheel wheel_;
};

ManualCore& Manual(const Executor& executor) {
  return static_cast<ManualCore&>(*CoreOf(executor));
}

}  // namespace
}  // namespace internal

ManualExecutor::ManualExecutor(ManualOptions options)
    : ScheduledExecutor(*new internal::ManualCore(std::move(options))) {}

ManualExecutor::~ManualExecutor() { internal::Manual(*this).Close(); }

int64_t ManualExecutor::AdvanceBy(absl::Duration duration) {
  return internal::Manual(*this).AdvanceBy(internal::ToNanos(duration));
}

absl::Duration ManualExecutor::elapsed() const {
  return absl::Nanoseconds(internal::Manual(*this).Clock());
}

}  // namespace drover
