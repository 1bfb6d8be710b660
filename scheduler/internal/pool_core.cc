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
#include "drover/runtime/internal/cgroup.h"
#include "drover/runtime/internal/deadline.h"
#include "drover/runtime/internal/envelope.h"
#include "drover/runtime/internal/invoke.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/task_access.h"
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
      backlog_(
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
      gate_(*this) {
  crew_.HireOnDemandUpTo(settings_.limits().core);
  const PoolOptions& initial = settings_.initial();
  if (initial.context.capture || initial.trace || blueprint_.should_shed) {
    EncloseEveryTask(initial.context);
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
  // First, so that none of them moves to the backlog after that is drained.
  std::vector<Task> unqueued = TakeUnqueued();
  std::vector<Task> tasks;
  ForEachBacklog([&](Backlog& backlog) { HandBack(backlog, tasks); });
  for (Task& task : unqueued) HandBack(task, tasks);
  idle_.WakeAll();
  RequestStop();
  return tasks;
}

void PoolCore::ForEachBacklog(absl::FunctionRef<void(Backlog&)> visit) {
  visit(backlog_);
  for (Worker* worker = crew_.workers(); worker; worker = worker->next) {
    if (worker->local != nullptr) visit(*worker->local);
  }
}

void PoolCore::Close(bool halt) {
  crew_.Close(halt);
  gate_.NotifyAll();
  idle_.WakeAll();
}

void PoolCore::HandBack(Backlog& backlog, std::vector<Task>& tasks) {
  for (Task& task : backlog.CloseAndDrain()) {
    FutureCore* const future = TaskAccess::FutureOf(task);
    if (future != nullptr &&
        !future->word().Dequeue(/*claim=*/false).queued()) {
      TaskAccess::TakeFuture(task)->DropRef();  // Stale.
      continue;
    }
    HandBack(task, tasks);
    if (&backlog == &backlog_) {
      admission_.Release();
    } else {
      ++counters_.drained_locally;
    }
  }
}

void PoolCore::HandBack(Task& task, std::vector<Task>& tasks) {
  FutureCore* const future = TaskAccess::FutureOf(task);
  if (future != nullptr) future->set_home(nullptr);
  if (future != nullptr &&
      (future->periodic() || future->word().Load().claimed())) {
    ++counters_.cancelled;
    task = Task();
  } else {
    ++counters_.handed_back;
    if (Envelope* envelope = TaskAccess::EnvelopeOf(task))
      envelope->handed_back = true;
    tasks.push_back(std::move(task));
  }
}

absl::Status PoolCore::AwaitTermination(absl::Duration timeout) {
  if (fork_.forked()) return ForkedError();
  const auto keep_alive = Ref<PoolCore>::Share(this);
  if (state() != PoolState::kTerminated && crew_.OwnsThisThread()) {
    return ErrorAbout(absl::StatusCode::kFailedPrecondition,
                      "cannot terminate while its own thread waits for that");
  }
  if (crew_.AwaitTermination(DeadlineIn(timeout))) return absl::OkStatus();
  return ErrorAbout(
      absl::StatusCode::kDeadlineExceeded,
      absl::StrCat(state() == PoolState::kRunning ? "was not shut down"
                                                  : "has not terminated",
                   ": ", DescribeWhatIsLeft()));
}

void PoolCore::Dispose() {
  if (fork_.forked()) return AddRef();  // All of it is the parent's to finish.
  Shutdown();
  OnDispose();
  if (!crew_.OwnsThisThread()) {
    crew_.AwaitTermination(kNever);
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

std::optional<int> PoolCore::WorkerIndex() const {
  return OnOwnWorker() ? std::optional(this_worker->index) : std::nullopt;
}

int PoolCore::parallelism() const {
  const Limits limits = settings_.limits();
  if (limits.core == limits.max) return limits.max;
  // Reading the quota takes several files, so a pool does it on first use only.
  if (cpus_within_quota_ == 0) cpus_within_quota_ = CapByCpuQuota(cpus_, "");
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
