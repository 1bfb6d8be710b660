#include "drover/scheduler/internal/pool/pool_shared.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/scheduler/internal/config/preset.h"

namespace drover::internal {

namespace {

// Admission keeps the bound, so a queue that can grow is given none. Tasks for
// idle threads pass through the queue too.
int64_t QueueSize(const ErasedPolicies& policies, const PoolOptions& options) {
  return policies.queue_grows ? kUnbounded
                              : options.queue_capacity + options.max_threads;
}

}  // namespace

PoolShared::PoolShared(WorkerThreads::Delegate& pool,
                       ErasedPolicies pool_policies, PoolOptions pool_options)
    : executor(pool),
      traits(TraitsOf(pool_policies.preset)),
      policies(std::move(pool_policies)),
      options(policies, std::move(pool_options)),
      closed_error(
          ErrorAbout(absl::StatusCode::kFailedPrecondition, "is shut down")),
      run_queue(pool,
                policies.make_queue(QueueSize(policies, options.initial())),
                /*strict=*/traits.serial),
      threads(pool, policies, options.initial(), admission, idle, quiescence),
      cpus(std::max(static_cast<int>(threads.affinity().size()), 1)) {
  threads.StartOnDemandUpTo(options.limits().core);
}

bool PoolShared::HasWork() const {
  return !run_queue.empty() ||
         std::ranges::any_of(sources, &WorkSource::HasWork);
}

bool PoolShared::HasWorkWhileAsleep() const {
  return !run_queue.empty() ||
         std::ranges::any_of(sources, &WorkSource::HasWorkWhileAsleep);
}

bool PoolShared::NeedsWorker() const {
  return !run_queue.empty() ||
         std::ranges::any_of(sources, &WorkSource::NeedsWorker);
}

DROVER_NOINLINE void PoolShared::WakeOrStartThread() {
  if (idle.WakeOne()) return;
  StartIdleThread({.ceiling = options.limits().core,
                   .if_tasks_wait = !has_unadmitted_work});
}

// If each worker woke only the next, the last of a burst of long tasks would
// start after that many wake-ups in a row. Workers that are still busy show
// that the tasks are long, and then each step wakes four for every one of them.
DROVER_NOINLINE void PoolShared::WakeSuccessors() {
  if (!NeedsWorker()) return;
  WakeOrStartThread();
  const int64_t busy = CountBusy();
  if (busy < 2) return;
  constexpr int64_t kMost = 64;  // The caller's own task is waiting meanwhile.
  for (int64_t more = std::min({CountWanted(busy) - 1, 4 * busy, kMost});
       more > 0 && idle.WakeAnother(); --more) {
  }
}

// Each wake-up takes its caller some microseconds, so one worker would be slow
// to wake dozens.
void PoolShared::HelpToWake() {
  const int busy = CountBusy();
  const int searching = idle.searching();
  if (busy < 2 || idle.idle() == searching || !HasWork()) return;
  for (int64_t more = std::min<int64_t>(CountWanted(busy) - searching, 2);
       more > 0 && idle.WakeAnother(); --more) {
  }
}

// At least how many more workers could be kept busy, beside `busy` others.
int64_t PoolShared::CountWanted(int64_t busy) const {
  int64_t wanted = std::max<int64_t>(admission.counts().unfinished - busy, 0);
  for (const auto& source : sources) wanted += source->CountWanted();
  return wanted;
}

bool PoolShared::StartIdleThread(WorkerThreads::StartRequest request) {
  const auto keep_alive = Ref<ExecutorCore>::Share(&executor);
  const absl::StatusOr<bool> started = threads.StartThread(request);
  if (!started.ok()) executor.Report(started.status());
  room_freed.NotifyOne();  // A new thread makes room for one task.
  return started.value_or(false);
}

void PoolShared::StartThreadsForQueuedTasks() {
  // It repeats if a concurrent change of the limits has overtaken this one.
  for (int told = -1; told != options.limits().core;) {
    told = options.limits().core;
    threads.StartOnDemandUpTo(told);
  }
  while (StartIdleThread(
      {.ceiling = options.limits().core, .if_tasks_wait = true})) {
  }
  if (NeedsWorker()) Announce();
}

DROVER_NOINLINE void PoolShared::ReleaseUnrun(bool room) {
  if (room) {
    admission.Release();
  } else {
    ++counters.drained_locally;
  }
  room_freed.NotifyOne();
  quiescence.OnWorkRemoved();
  // A worker of a draining pool may have stayed only for this task.
  if (!running()) idle.WakeAll();
}

int64_t PoolShared::CountUnfinished() const {
  int64_t count = admission.counts().unfinished - counters.drained_locally -
                  counters.admitted_resumptions;
  for (const Worker* worker = threads.workers(); worker;
       worker = worker->next) {
    count += worker->local_balance.value();
  }
  return count;
}

void PoolShared::ForEachRunQueue(absl::FunctionRef<void(RunQueue&)> visit) {
  visit(run_queue);
  for (Worker* worker = threads.workers(); worker; worker = worker->next) {
    if (worker->local != nullptr) visit(*worker->local);
  }
}

absl::Status PoolShared::ErrorAbout(absl::StatusCode code,
                                    absl::string_view what) const {
  return {code, absl::StrCat(Describe(options.initial()), " ", what)};
}

absl::Status PoolShared::ForkedError() const {
  return ErrorAbout(absl::StatusCode::kFailedPrecondition,
                    "belongs to the process that forked this one");
}

absl::Status PoolShared::NoThreadError(const absl::Status& cause) const {
  return ErrorAbout(absl::StatusCode::kResourceExhausted,
                    absl::StrCat("has no thread: ", cause.message().empty()
                                                        ? "out of memory"
                                                        : cause.message()));
}

}  // namespace drover::internal
