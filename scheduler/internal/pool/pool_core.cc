#include "drover/scheduler/internal/pool/pool_core.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/cpu_quota.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/task/executor_ref.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/internal/task/wait_graph.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/internal/pool/future_kind.h"
#include "drover/scheduler/internal/pool/submit_guard.h"
#include "drover/scheduler/internal/pool/worker_loop.h"

namespace drover::internal {

PoolCore::PoolCore(ErasedPolicies policies, PoolOptions options)
    : Delegate(TraitsOf(policies.preset).serial),
      shared_(*this, std::move(policies), std::move(options)) {
  if (shared_.NeedsMetadata()) {
    RequireMetadata(shared_.options.initial().context);
  }
}

void PoolCore::AddSource(std::unique_ptr<WorkSource> source) {
  shared_.sources.insert(shared_.sources.begin(), std::move(source));
}

DROVER_FLATTEN absl::Status PoolCore::Submit(Task& task, SubmitMode mode) {
  return intake_.Submit(task, mode);
}

DROVER_FLATTEN bool PoolCore::TrySubmitNew(FutureCore& task) {
  Worker& worker = *this_worker;
  if (!intake_.MaySubmitLocally(worker)) return false;
  task.word().InitQueued(this);
  const bool is_fork = RunScope::InnermostIs(RunScope::Kind::kCoroutine) &&
                       !TaskIntake::IsInResumedCoroutine(worker);
  intake_.SubmitLocally(worker, task,
                        is_fork && worker.local->TryPushFork({&task}));
  return true;
}

// --- Threads ---

std::unique_ptr<Worker> PoolCore::NewWorker() {
  for (const auto& source : shared_.sources) {
    if (std::unique_ptr<Worker> worker = source->NewWorker()) return worker;
  }
  return std::make_unique<Worker>(*this);
}

void PoolCore::Work(Worker& worker) {
  worker.spares = &spares_;
  ExecutorRef::Cache references(*this);
  WorkerLoop(worker, shared_, runner_, jobs_, monitor_, indices_).Run();
}

absl::Status PoolCore::RunAsGuest(absl::FunctionRef<absl::Status()> run) {
  if (shared_.forked()) return shared_.ForkedError();
  if (!accepting()) return shared_.closed_error;
  const auto keep_alive = Ref<PoolCore>::Share(this);
  // A loop in the body of another keeps the index that the thread has.
  if (indices_.HasLease()) return run();
  // The guest prefers the highest index, since workers take them from zero up.
  const WorkerIndices::Lease index(indices_, parallelism() - 1);
  return run();
}

Nanos PoolCore::PollDelayed(FutureCore& future) {
  Nanos due = kNever;
  for (const auto& source : shared_.sources) {
    due = std::min(due, source->PollDelayed(future));
  }
  return due;
}

bool PoolCore::Prestart() {
  return !shared_.forked() &&
         shared_.StartIdleThread({.ceiling = shared_.options.limits().core,
                                  .from_own_worker = false});
}

absl::Status PoolCore::Reconfigure(const PoolOptions& change) {
  if (shared_.forked()) return shared_.ForkedError();
  if (!shared_.running()) return shared_.closed_error;
  if (absl::Status status = shared_.options.Amend(change); !status.ok()) {
    return status;
  }
  shared_.StartThreadsForQueuedTasks();
  shared_.idle.WakeAll();  // They may have to retire, or to time a keep-alive.
  shared_.room_freed.NotifyLine();
  indices_.OnLimitRaised();
  for (const auto& source : shared_.sources) source->OnReconfigure();
  return absl::OkStatus();
}

int PoolCore::parallelism() const {
  const Limits limits = shared_.options.limits();
  if (limits.core == limits.max) return limits.max;
  // Reading the quota takes several files, so a pool does it on first use only.
  if (cpus_within_quota_ == 0) cpus_within_quota_ = CapByCpuQuota(shared_.cpus);
  return std::clamp<int>(cpus_within_quota_, limits.core, limits.max);
}

// --- Pausing and emptying ---

void PoolCore::Pause() {
  shared_.pause.Pause();
  shared_.quiescence.OnWorkRemoved();
}

void PoolCore::Unpause() {
  const auto keep_alive = Ref<PoolCore>::Share(this);
  shared_.pause.Resume();
}

absl::Status PoolCore::AwaitIdle(absl::Duration timeout) {
  if (shared_.forked()) return shared_.ForkedError();
  if (KeptAliveByThisThread() || RunScope::FindExecutor(this) != nullptr) {
    return shared_.ErrorAbout(
        absl::StatusCode::kFailedPrecondition,
        "cannot be idle while its own task waits for that");
  }
  const auto keep_alive = Ref<PoolCore>::Share(this);
  const FreshNesting nesting;
  const auto describe = [this](WaitEdges& edges) { DescribeWait(edges); };
  const ScopedWait wait(describe);
  // A job that ends on another thread queues its continuation before it drops
  // its hold. So the holds are read first. A pool with no thread may have stale
  // entries, which nobody would pop.
  const auto no_work = [this] {
    return shared_.pause.paused() ||
           (jobs_.CountHolds() == 0 &&
            (shared_.threads.count() == 0 || !shared_.HasWorkWhileAsleep()) &&
            shared_.CountUnfinished() == 0);
  };
  if (shared_.quiescence.Await(no_work, DeadlineIn(timeout))) {
    return absl::OkStatus();
  }
  return shared_.ErrorAbout(
      absl::StatusCode::kDeadlineExceeded,
      absl::StrCat("is not idle: ", monitor_.DescribeWhatIsLeft()));
}

std::vector<Task> PoolCore::TakeQueued() {
  if (shared_.forked()) return {};
  const auto keep_alive = Ref<PoolCore>::Share(this);
  HandBackFilter filter(/*halting=*/false);
  // Timers stay, due or not, since time-outs and sleeping jobs depend on them.
  const auto wanted = [&filter](const Task& entry) {
    const FutureCore* const future = TaskAccess::FutureOf(entry);
    return filter.Takes(entry) &&
           (future == nullptr || future->kind() != FutureKind::kTimer);
  };
  // The count is not exact while tasks are running, so the limit is generous.
  constexpr int64_t kSlack = 4'096;
  std::vector<Task> unstarted = Dequeue(
      wanted, 2 * (shared_.CountUnfinished() + jobs_.CountHolds()) + kSlack);
  return HandBackAll(jobs_.Collect(), filter, std::move(unstarted));
}

std::vector<Task> PoolCore::Dequeue(absl::FunctionRef<bool(const Task&)> wanted,
                                    int64_t limit) {
  std::vector<Task> tasks;
  shared_.ForEachRunQueue([&](RunQueue& run_queue) {
    const bool shared = &run_queue == &shared_.run_queue;
    for (Task& task : run_queue.TakeIf(wanted, limit)) {
      if (const std::optional<bool> room =
              DequeueUnclaimed(task, this, shared)) {
        tasks.push_back(std::move(task));
        shared_.ReleaseUnrun(*room);
      }
    }
  });
  // The queues did not look empty while they were searched.
  shared_.quiescence.OnWorkRemoved();
  shared_.room_freed.NotifyLine();
  return tasks;
}

std::vector<Task> PoolCore::HandBackAll(const FutureCore::Inputs& jobs,
                                        const HandBackFilter& filter,
                                        std::vector<Task> unstarted) {
  std::vector<Task> tasks;
  for (const Ref<FutureCore>& job : jobs) job->HandBackInnerTasks(tasks);
  filter.HandBackInnerTasks(tasks);
  SharedCounters& counters = shared_.counters;
  for (Task& task : unstarted) {
    ++(HandBack(task, tasks) ? counters.handed_back : counters.cancelled);
  }
  return tasks;
}

// --- Ending ---

void PoolCore::Close(bool halt) {
  shared_.threads.Close(halt);
  shared_.room_freed.NotifyLine();
  shared_.idle.WakeAll();
  for (const auto& source : shared_.sources) source->OnShutdown();
}

void PoolCore::Shutdown() {
  if (shared_.forked()) return;
  const auto keep_alive = Ref<PoolCore>::Share(this);
  Close(/*halt=*/false);
  shared_.pause.OpenForGood();
}

std::vector<Task> PoolCore::ShutdownNow() {
  if (shared_.forked()) return {};
  const auto keep_alive = Ref<PoolCore>::Share(this);
  MarkHalted();
  Close(/*halt=*/true);
  // The sources come first, so that none of their tasks moves to a run queue
  // after that has been emptied.
  std::vector<Task> unqueued;
  for (const auto& source : shared_.sources) source->Drain(unqueued);
  shared_.ForEachRunQueue([](RunQueue& each) { each.queue().Close(); });
  HandBackFilter filter(/*halting=*/true);
  std::vector<Task> unstarted = Dequeue(
      [&filter](const Task& entry) { return filter.Takes(entry); }, kUnbounded);
  for (Task& task : unqueued) unstarted.push_back(std::move(task));

  // The jobs are cancelled before anything is handed back, because what a job
  // cancels is no longer the caller's to run.
  const FutureCore::Inputs jobs = jobs_.Collect();
  for (const Ref<FutureCore>& job : jobs) job->Cancel();
  std::vector<Task> tasks = HandBackAll(jobs, filter, std::move(unstarted));
  shared_.idle.WakeAll();
  RequestStop();
  shared_.pause.OpenForGood();
  return tasks;
}

bool PoolCore::KeptAliveByThisThread() const {
  return shared_.threads.OwnsThisThread() || Hold::OnThisThread(*this);
}

void PoolCore::DescribeWait(WaitEdges& edges) const {
  edges.pools.push_back(&shared_.executor);
}

// Returns whether the pool terminated by `deadline`.
bool PoolCore::AwaitDrain(Nanos deadline) {
  // The workers watch the drain too, but not while all are inside tasks. So
  // this thread looks often enough to know within a second when it stopped.
  constexpr Nanos kDrainCheckPeriod = 1'000'000'000;
  const FreshNesting nesting;
  const auto describe = [this](WaitEdges& edges) { DescribeWait(edges); };
  for (PoolState seen = state(); seen != PoolState::kTerminated;
       seen = state()) {
    if (Now() >= deadline) return false;
    Nanos look = seen == PoolState::kRunning ? kNever : monitor_.CheckDrain();
    if (look != kNever) look = std::min(look, Now() + kDrainCheckPeriod);
    const ScopedWait wait(describe);
    shared_.threads.AwaitStateChange(seen, std::min(deadline, look));
  }
  return true;
}

absl::Status PoolCore::AwaitTermination(absl::Duration timeout) {
  if (shared_.forked()) return shared_.ForkedError();
  const auto keep_alive = Ref<PoolCore>::Share(this);
  if (state() != PoolState::kTerminated && KeptAliveByThisThread()) {
    return shared_.ErrorAbout(
        absl::StatusCode::kFailedPrecondition,
        "cannot terminate while its own thread waits for that");
  }
  if (AwaitDrain(DeadlineIn(timeout))) return absl::OkStatus();
  return shared_.ErrorAbout(
      absl::StatusCode::kDeadlineExceeded,
      absl::StrCat(
          shared_.running() ? "was not shut down" : "has not terminated", ": ",
          monitor_.DescribeWhatIsLeft()));
}

void PoolCore::Dispose() {
  // In these two cases the pool's threads are not there to finish anything, and
  // may have held its locks. So the pool is leaked.
  if (shared_.forked() || OtherThreadsWereKilled()) return AddRef();
  Shutdown();
  for (const auto& source : shared_.sources) source->OnDispose();
  if (!KeptAliveByThisThread()) {
    AwaitDrain(kNever);
    shared_.threads.Join();
  }
  SubmitGuard::AwaitOthers(&shared_.executor);
  disposed_ = true;
}

void PoolCore::Report(const absl::Status& error) {
  const auto keep_alive = Ref<PoolCore>::Share(this);
  ++shared_.counters.unhandled_errors;
  // Once the pool is destroyed, on_error may refer to objects that are gone.
  const bool dead = disposed_ && state() == PoolState::kTerminated;
  const PoolOptions& initial = shared_.options.initial();
  TryAllocate([&] {
    log_.Deliver(dead ? nullptr : &initial.on_error, Describe(initial), error);
  });
}

}  // namespace drover::internal
