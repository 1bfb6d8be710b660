// PoolCore: its life cycle.

#include "drover/scheduler/internal/pool_core.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/deadline.h"
#include "drover/runtime/internal/invoke.h"
#include "drover/runtime/internal/os/cpu_quota.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/scheduler/internal/preset.h"
#include "drover/scheduler/internal/visit.h"

namespace drover::internal {
namespace {

// Admission keeps the bound, so a queue that can grow is given none. Tasks for
// idle threads pass through the queue too.
int64_t QueueSize(const Blueprint& blueprint, const PoolOptions& options) {
  return blueprint.queue_grows ? kUnbounded
                               : options.queue_capacity + options.max_threads;
}

}  // namespace

PoolCore::PoolCore(Blueprint blueprint, PoolOptions options)
    : Employer(IsSerial(blueprint.preset)),
      blueprint_(std::move(blueprint)),
      settings_(blueprint_, std::move(options)),
      closed_error_(
          ErrorAbout(absl::StatusCode::kFailedPrecondition, "is shut down")),
      run_queue_(
          *this,
          blueprint_.make_queue(QueueSize(blueprint_, settings_.initial())),
          /*strict=*/serial()),
      crew_(*this, blueprint_, settings_.initial(), admission_, idle_),
      evicted_error_(ErrorAbout(absl::StatusCode::kResourceExhausted,
                                "evicted this task for a later one")),
      shed_error_(ErrorAbout(absl::StatusCode::kResourceExhausted,
                             "shed this task: it is overloaded")),
      no_memory_error_(ErrorAbout(absl::StatusCode::kResourceExhausted,
                                  "is out of memory for its queue")),
      cpus_(std::max(static_cast<int>(crew_.affinity().size()), 1)),
      task_limit_(*this) {
  crew_.HireOnDemandUpTo(settings_.limits().core);
  const PoolOptions& initial = settings_.initial();
  if (initial.context.capture || initial.trace || blueprint_.should_shed) {
    RequireMetadata(initial.context);
  }
}

void PoolCore::Shutdown() {
  if (fork_.forked()) return;
  const auto keep_alive = Ref<PoolCore>::Share(this);
  Close(/*halt=*/false);
  OnShutdown();
}

std::vector<Task> PoolCore::ShutdownNow() {
  if (fork_.forked()) return {};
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
  for (Worker* worker = crew_.workers(); worker; worker = worker->next) {
    if (worker->local != nullptr) visit(*worker->local);
  }
}

void PoolCore::Close(bool halt) {
  crew_.Close(halt);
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
  return crew_.OwnsThisThread() || Hold::OnThisThread(*this);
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
    crew_.AwaitStateChange(seen, std::min(deadline, look));
  }
  return true;
}

absl::Status PoolCore::AwaitTermination(absl::Duration timeout) {
  if (fork_.forked()) return ForkedError();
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
  if (fork_.forked() || OtherThreadsWereKilled()) return AddRef();
  Shutdown();
  OnDispose();
  if (!KeptAliveByThisThread()) {
    AwaitDrain(kNever);
    crew_.Join();
  }
  Visit::AwaitOthers(this);
  disposed_ = true;
}

void PoolCore::Report(const absl::Status& error) {
  const auto keep_alive = Ref<PoolCore>::Share(this);
  ++counters_.unhandled_errors;
  // What the handler refers to may have died with the pool.
  const bool dead = disposed_ && state() == PoolState::kTerminated;
  Allocating([&] {
    log_.Deliver(dead ? nullptr : &settings_.initial().on_error,
                 Describe(settings_.initial()), error);
  });
}

int PoolCore::parallelism() const {
  const Limits limits = settings_.limits();
  if (limits.core == limits.max) return limits.max;
  // Reading the quota takes several files, so a pool does it on first use only.
  if (cpus_within_quota_ == 0) cpus_within_quota_ = CapByCpuQuota(cpus_);
  return std::clamp<int>(cpus_within_quota_, limits.core, limits.max);
}

absl::Status PoolCore::ErrorAbout(absl::StatusCode code,
                                  absl::string_view what) const {
  return {code, absl::StrCat(Describe(settings_.initial()), " ", what)};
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
