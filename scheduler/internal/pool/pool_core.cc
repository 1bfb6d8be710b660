// PoolCore: its life cycle.

#include "drover/scheduler/internal/pool/pool_core.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/os/cpu_quota.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/internal/pool/submit_guard.h"

namespace drover::internal {
namespace {

// Admission keeps the bound, so a queue that can grow is given none. Tasks for
// idle threads pass through the queue too.
int64_t QueueSize(const ErasedPolicies& policies, const PoolOptions& options) {
  return policies.queue_grows ? kUnbounded
                              : options.queue_capacity + options.max_threads;
}

}  // namespace

PoolCore::PoolCore(ErasedPolicies policies, PoolOptions options)
    : Delegate(IsSerial(policies.preset)),
      policies_(std::move(policies)),
      live_options_(policies_, std::move(options)),
      closed_error_(
          ErrorAbout(absl::StatusCode::kFailedPrecondition, "is shut down")),
      run_queue_(
          *this,
          policies_.make_queue(QueueSize(policies_, live_options_.initial())),
          /*strict=*/serial()),
      threads_(*this, policies_, live_options_.initial(), admission_, idle_),
      evicted_error_(ErrorAbout(absl::StatusCode::kResourceExhausted,
                                "evicted this task for a later one")),
      shed_error_(ErrorAbout(absl::StatusCode::kResourceExhausted,
                             "shed this task: it is overloaded")),
      no_memory_error_(ErrorAbout(absl::StatusCode::kResourceExhausted,
                                  "is out of memory for its queue")),
      cpus_(std::max(static_cast<int>(threads_.affinity().size()), 1)),
      task_limit_(*this) {
  threads_.StartOnDemandUpTo(live_options_.limits().core);
  const PoolOptions& initial = live_options_.initial();
  if (initial.context.capture || initial.trace || policies_.should_shed) {
    RequireMetadata(initial.context);
  }
}

void PoolCore::Shutdown() {
  if (fork_detector_.forked()) return;
  const auto keep_alive = Ref<PoolCore>::Share(this);
  Close(/*halt=*/false);
  OnShutdown();
}

std::vector<Task> PoolCore::ShutdownNow() {
  if (fork_detector_.forked()) return {};
  const auto keep_alive = Ref<PoolCore>::Share(this);
  Close(/*halt=*/true);
  OnShutdown();
  // First, so that none of them moves to the run queue after that is drained.
  std::vector<Task> unqueued = TakeUnqueued();
  std::vector<Task> unstarted;
  ForEachRunQueue([&](RunQueue& queue) { TakeQueued(queue, unstarted); });
  for (Task& task : unqueued) unstarted.push_back(std::move(task));

  // The jobs come before the handing back, because what a job cancels is no
  // longer the caller's to run.
  const FutureCore::Inputs jobs = CollectJobs(SIZE_MAX);
  for (const Ref<FutureCore>& job : jobs) job->Cancel();
  std::vector<Task> tasks;
  for (const Ref<FutureCore>& job : jobs) job->HandBackInnerTasks(tasks);
  for (Task& task : unstarted) {
    ++(HandBack(task, tasks) ? counters_.handed_back : counters_.cancelled);
  }
  idle_.WakeAll();
  RequestStop();
  return tasks;
}

void PoolCore::ForEachRunQueue(absl::FunctionRef<void(RunQueue&)> visit) {
  visit(run_queue_);
  for (Worker* worker = threads_.workers(); worker; worker = worker->next) {
    if (worker->local != nullptr) visit(*worker->local);
  }
}

void PoolCore::Close(bool halt) {
  threads_.Close(halt);
  task_limit_.NotifyAll();
  idle_.WakeAll();
}

void PoolCore::TakeQueued(RunQueue& run_queue, std::vector<Task>& tasks) {
  for (Task& task : run_queue.CloseAndDrain()) {
    bool takes_room = &run_queue == &run_queue_;
    if (FutureCore* const future = TaskAccess::FutureOf(task)) {
      const auto before = future->word().Dequeue(this, /*claim=*/false);
      if (!before) {
        TaskAccess::TakeFuture(task)->DropRef();  // Stale.
        continue;
      }
      takes_room = before->takes_room();
    }
    tasks.push_back(std::move(task));
    if (takes_room) {
      admission_.Release();
    } else {
      ++counters_.drained_locally;
    }
  }
}

bool PoolCore::KeptAliveByThisThread() const {
  return threads_.OwnsThisThread() || Hold::OnThisThread(*this);
}

// Returns whether the pool terminated by `deadline`.
bool PoolCore::AwaitDrain(Nanos deadline) {
  // The workers watch the drain too, but not while all are inside tasks. So
  // this thread looks often enough to know within a second when it stopped.
  constexpr Nanos kLookEvery = 1'000'000'000;
  const FreshNesting nesting;
  for (PoolState seen = state(); seen != PoolState::kTerminated;
       seen = state()) {
    if (Now() >= deadline) return false;
    Nanos look = seen == PoolState::kRunning ? kNever : MonitorDrain();
    if (look != kNever) look = std::min(look, Now() + kLookEvery);
    const auto describe = [this](WaitEdges& edges) {
      edges.pools.push_back(static_cast<ExecutorCore*>(this));
    };
    const ScopedWait wait(describe);
    threads_.AwaitStateChange(seen, std::min(deadline, look));
  }
  return true;
}

absl::Status PoolCore::AwaitTermination(absl::Duration timeout) {
  if (fork_detector_.forked()) return ForkedError();
  const auto keep_alive = Ref<PoolCore>::Share(this);
  if (state() != PoolState::kTerminated && KeptAliveByThisThread()) {
    return ErrorAbout(absl::StatusCode::kFailedPrecondition,
                      "cannot terminate while its own thread waits for that");
  }
  if (AwaitDrain(DeadlineIn(timeout))) return absl::OkStatus();
  return ErrorAbout(
      absl::StatusCode::kDeadlineExceeded,
      absl::StrCat(state() == PoolState::kRunning ? "was not shut down"
                                                  : "has not terminated",
                   ": ", DescribeWhatIsLeft()));
}

void PoolCore::Dispose() {
  // Its threads are not there to finish anything, and may have held its locks.
  if (fork_detector_.forked() || OtherThreadsWereKilled()) return AddRef();
  Shutdown();
  OnDispose();
  if (!KeptAliveByThisThread()) {
    AwaitDrain(kNever);
    threads_.Join();
  }
  SubmitGuard::AwaitOthers(this);
  disposed_ = true;
}

void PoolCore::Report(const absl::Status& error) {
  const auto keep_alive = Ref<PoolCore>::Share(this);
  ++counters_.unhandled_errors;
  // What the handler refers to may have died with the pool.
  const bool dead = disposed_ && state() == PoolState::kTerminated;
  TryAllocate([&] {
    log_.Deliver(dead ? nullptr : &live_options_.initial().on_error,
                 Describe(live_options_.initial()), error);
  });
}

int PoolCore::parallelism() const {
  const Limits limits = live_options_.limits();
  if (limits.core == limits.max) return limits.max;
  // Reading the quota takes several files, so a pool does it on first use only.
  if (cpus_within_quota_ == 0) cpus_within_quota_ = CapByCpuQuota(cpus_);
  return std::clamp<int>(cpus_within_quota_, limits.core, limits.max);
}

absl::Status PoolCore::ErrorAbout(absl::StatusCode code,
                                  absl::string_view what) const {
  return {code, absl::StrCat(Describe(live_options_.initial()), " ", what)};
}

absl::Status PoolCore::ForkedError() const {
  return ErrorAbout(absl::StatusCode::kFailedPrecondition,
                    "belongs to the process that forked this one");
}

absl::Status PoolCore::NoThreadError(const absl::Status& cause) const {
  return ErrorAbout(absl::StatusCode::kResourceExhausted,
                    absl::StrCat("has no thread: ", cause.message().empty()
                                                        ? "out of memory"
                                                        : cause.message()));
}

}  // namespace drover::internal
