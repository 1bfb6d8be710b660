#include "drover/scheduler/internal/pool/pool_runner.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/task_runner.h"

namespace drover::internal {

// What TaskRunner needs, for one run on one worker.
class PoolRunner::Host {
 public:
  // What runs the task: the worker's loop, or a task that waits for it.
  enum class Caller : uint8_t { kLoop, kWaiter };

  Host(PoolRunner& runner, Worker& worker, Sample sample, Caller caller)
      : runner_(runner), worker_(worker), sample_(sample), caller_(caller) {}

  ExecutorCore& executor() const { return runner_.pool_.executor; }

  std::optional<DropReason> Screen(FutureCore& task) const {
    if (!runner_.pool_.running() && task.repeats()) [[unlikely]] {
      return DropReason{DropReason::Kind::kCancelled, CancelledBeforeStart()};
    }
    if (task.metadata() != nullptr && caller_ == Caller::kLoop &&
        runner_.ShouldShed(*task.metadata())) [[unlikely]] {
      return DropReason{DropReason::Kind::kShed, runner_.shed_error_};
    }
    return std::nullopt;
  }

  void CountTask(bool room, const TaskMetadata* metadata, auto body) const {
    Worker& worker = worker_;
    worker.running.Add(1);
    const RunResult result = Time(metadata, body);
    runner_.Release(worker, room);
    worker.running.Add(-1);
    if (result != RunResult::kSucceeded) [[unlikely]] {
      if (result == RunResult::kNotCounted) return;
      worker.failed.Add(1);
    }
    worker.completed.Add(1);
  }

  void CountResumption(bool room, FutureCore& job, auto body) const {
    const int64_t jobs = job.resumes_a_job() ? 1 : 0;
    worker_.helping.Add(1);
    worker_.resumed.Add(jobs);
    Time(job.metadata(), body);
    if (room) runner_.ReleaseResumption(worker_);
    worker_.resumed.Add(-jobs);
    worker_.helping.Add(-1);
    worker_.resumptions.Add(1);
  }

  void CountDrop(bool room, DropReason::Kind kind, auto body) const {
    worker_.helping.Add(1);  // The thread is not free while it runs on_drop.
    body();
    worker_.helping.Add(-1);
    runner_.Release(worker_, room);
    SharedCounters& counters = runner_.pool_.counters;
    ++(kind == DropReason::Kind::kExpired ? counters.expired
       : kind == DropReason::Kind::kShed  ? counters.shed
                                          : counters.cancelled);
  }

  void Complete(FutureCore& task) const {
    if (caller_ == Caller::kWaiter) return task.Complete();
    CompleteInLoop(task);
    if (worker_.next_job != nullptr) runner_.RunNextJobs(worker_);
  }

  static void CompleteInLoop(FutureCore& task) {
    this_thread.completing = &task;
    task.Complete();
    this_thread.completing = nullptr;
  }

  void OnStaleEntry() const { runner_.stale_entries_.OnEntryPopped(); }

 private:
  // Reading the clock costs as much as a small task, so most are not timed.
  RunResult Time(const TaskMetadata* metadata, auto body) const {
    if (metadata == nullptr && (sample_.weight | worker_.runs_to_time) == 0)
      return body();
    // The copy keeps `body` out of memory on the path above.
    return runner_.monitor_.RunTimed(worker_, sample_, metadata,
                                     decltype(body)(body));
  }

  PoolRunner& runner_;
  Worker& worker_;
  const Sample sample_;
  const Caller caller_;
};

PoolRunner::PoolRunner(PoolShared& pool, const PoolMonitor& monitor,
                       StaleEntries& stale_entries)
    : pool_(pool),
      monitor_(monitor),
      stale_entries_(stale_entries),
      shed_error_(pool.ErrorAbout(absl::StatusCode::kResourceExhausted,
                                  "shed this task: it is overloaded")) {}

void PoolRunner::OnPopped(Worker& worker, const RunQueue& run_queue) {
  pool_.StopSearching(worker);
  if (&run_queue == &pool_.run_queue) {
    worker.shared_pops.Add(1);
  } else if (&run_queue != worker.local) {
    worker.steals.Add(1);
  }
}

DROVER_FLATTEN bool PoolRunner::RunFork(Worker& worker, RunQueue& run_queue,
                                        Fork fork) {
  if (!fork) return false;
  OnPopped(worker, run_queue);
  TaskRunner(Host(*this, worker, run_queue.sampler().Take(fork.tag),
                  Host::Caller::kLoop))
      .Run(fork.Claim(&pool_.executor));
  return true;
}

DROVER_FLATTEN bool PoolRunner::RunNextFork(Worker& worker) {
  return RunFork(worker, *worker.local, worker.local->forks().PopNext());
}

DROVER_FLATTEN bool PoolRunner::RunFrom(Worker& worker, RunQueue& run_queue) {
  std::optional<Task> task = run_queue.Pop();
  if (!task) return false;
  OnPopped(worker, run_queue);
  const bool shared = &run_queue == &pool_.run_queue;
  if (TaskAccess::FutureOf(*task) != nullptr) {
    const auto* const origin =
        static_cast<const Worker*>(TaskAccess::OriginOf(*task));
    if (origin != nullptr && origin != &worker) {
      worker.migration_backoff.OnTaken(*origin,
                                       MigrationBackoff::Work::kResumption);
    }
  }
  Run(worker, *task, /*room=*/shared, run_queue.sampler().Take(*task));
  return true;
}

void PoolRunner::Run(Worker& worker, Task& task, bool room, Sample sample) {
  TaskRunner(Host(*this, worker, sample, Host::Caller::kLoop)).Run(task, room);
}

void PoolRunner::RunAwaited(FutureCore& future) {
  Dequeued entry =
      Dequeued::Claim(Ref<FutureCore>::Share(&future), &pool_.executor);
  if (entry.kind == Dequeued::Kind::kStale) return;
  Worker& worker = *this_worker;
  // The task takes no thread but its waiter's. So from here on it needs no
  // room, and shedding it would gain nothing.
  if (std::exchange(entry.takes_room, false)) {
    if (entry.kind == Dequeued::Kind::kResumed) {
      ReleaseResumption(worker);
    } else {
      worker.local_balance.Add(1);
      Release(worker, /*room=*/true);
    }
  }
  RunInsideWaiter(worker, std::move(entry), {});
  stale_entries_.OnTaskRun(worker);
}

// Unlike RunAwaited, this leaves no stale entry. It drops one that is in the
// way.
DROVER_FLATTEN bool PoolRunner::RunLatestFork(Worker& worker,
                                              const FutureCore& group) {
  if (worker.local == nullptr) return false;
  const Fork fork = worker.local->forks().PopNewestIf([&](const Fork& newest) {
    return newest.group == &group ||
           !newest.future->IsQueuedOn(&pool_.executor);
  });
  if (!fork) return false;
  const auto claim = [&] { return fork.Claim(&pool_.executor); };
  // The two calls let the compiler drop the code for timing from the first.
  if (fork.tag == 0) [[likely]] {
    RunInsideWaiter(worker, claim(), {});
  } else {
    RunInsideWaiter(worker, claim(), worker.local->sampler().Take(fork.tag));
  }
  return true;
}

void PoolRunner::RunInsideWaiter(Worker& worker, Dequeued entry,
                                 Sample sample) {
  // The task gets its own allowance of tasks over the bound. And since it has
  // left the queue, its waiter may put one more there.
  const int over_bound = std::exchange(worker.over_bound, 0);
  TaskRunner(Host(*this, worker, sample, Host::Caller::kWaiter))
      .Run(std::move(entry));
  worker.over_bound = std::max(over_bound - 1, 0);
}

// Counts a step of the worker's loop, and returns true, if that step would run
// a job that was queued now. It refuses a long series of such steps, so that
// the worker gets back to its loop, which frees its index and lets it retire.
bool PoolRunner::TryTakeStep(Worker& worker) const {
  constexpr int64_t kMostInARow = 32;
  if ((worker.steps.value() + 1) % kMostInARow == 0 || pool_.pause.paused() ||
      !pool_.run_queue.empty()) {
    return false;
  }
  for (const auto& source : pool_.sources) {
    if (source->HasWorkFor(worker)) return false;
  }
  worker.steps.Add(1);
  worker.over_bound = 0;
  return true;
}

// Only a pool of one size does this, since one that can grow counts each
// resumption to know of the demand.
DROVER_FLATTEN bool PoolRunner::TryResumeNext(FutureCore& job) {
  if (!pool_.OnOwnWorker() || this_thread.waits > 0) return false;
  Worker& worker = *this_worker;
  const Limits limits = pool_.options.limits();
  if (!worker.between_tasks() || limits.core < limits.max || pool_.forked() ||
      !TryTakeStep(worker)) {
    return false;
  }
  worker.next_job = &job;
  return true;
}

DROVER_NOINLINE DROVER_FLATTEN void PoolRunner::RunNextJobs(Worker& worker) {
  const Host host(*this, worker, {}, Host::Caller::kLoop);
  while (FutureCore* const job = std::exchange(worker.next_job, nullptr)) {
    worker.index_lease->Release();
    host.CountResumption(/*room=*/false, *job, [&] {
      return job->Run(&pool_.executor, /*counted=*/true);
    });
    Host::CompleteInLoop(*job);
  }
}

// A yield is skipped only for a job that the worker's loop has resumed, and
// that the loop would resume again at once.
bool PoolRunner::TrySkipYield() {
  if (!pool_.OnOwnWorker() || this_thread.waits > 0) return false;
  Worker& worker = *this_worker;
  if (worker.running.value() > 0 || worker.helping.value() != 1 ||
      worker.timed_since != kNever ||
      (worker.local != nullptr && worker.local->forks().has_forks()) ||
      !TryTakeStep(worker)) {
    return false;
  }
  worker.resumptions.Add(1);
  return true;
}

// Runs code that did not come from the queue, such as a continuation under
// CallerRuns, on this worker.
//
// Between tasks, Admission counts the worker as idle. A submitter could then
// queue a task for it that would not start until `run` returns. So count `run`
// as a task while it lasts, and start a thread if one was already queued.
void PoolRunner::RunUnqueued(absl::FunctionRef<void()> run) {
  Worker& worker = *this_worker;
  if (!worker.between_tasks()) return run();
  pool_.admission.AdmitRegardless();
  worker.local_balance.Add(-1);  // It stays out of the statistics.
  const Limits limits = pool_.options.limits();
  if (pool_.admission.counts().waiting() > limits.capacity()) {
    pool_.StartIdleThread({.ceiling = limits.max});
  }
  worker.helping.Add(1);
  run();
  worker.helping.Add(-1);
  worker.local_balance.Add(1);
  Release(worker, /*room=*/true);
}

void PoolRunner::Release(Worker& worker, bool room) {
  if (!room) return worker.local_balance.Add(-1);
  pool_.admission.Release();
  pool_.room_freed.NotifyOne();
}

void PoolRunner::ReleaseResumption(Worker& worker) {
  --pool_.counters.admitted_resumptions;
  Release(worker, /*room=*/true);
}

DROVER_NOINLINE bool PoolRunner::ShouldShed(const TaskMetadata& metadata) {
  if (metadata.sheddable_since == kNever || !pool_.policies.should_shed) {
    return false;
  }
  // This thread's reading may be a little older than the submitter's.
  const Nanos now =
      std::max(this_thread.clock.Read(), metadata.sheddable_since);
  const absl::StatusOr<bool> shed = pool_.policies.should_shed(
      absl::Nanoseconds(now - metadata.sheddable_since), absl::Nanoseconds(now),
      metadata.info());
  if (!shed.ok()) pool_.executor.Report(shed.status());
  return shed.value_or(false);
}

}  // namespace drover::internal
