// PoolCore: what a worker does. idle_set.h has the rules that it follows when
// there is nothing to do.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/spinner.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "drover/scheduler/internal/pool/pool_core.h"

namespace drover::internal {

std::unique_ptr<Worker> PoolCore::NewWorker() {
  return std::make_unique<Worker>(*this);
}

void PoolCore::Work(Worker& worker) {
  this_thread.executor = this;
  this_worker = &worker;
  worker.pool = this;
  worker.thread_id = ThisThreadId();
  worker.current_task.SetThread(worker.index, worker.thread_id);
  worker.cpu_meter.Start();
  worker.steps.Add(1);
  worker.spinner = Spinner();
  worker.idle_since = kNever;
  worker.over_bound = 0;
  board_.AddThisThread();
  WorkerIndices::Lease index(indices_, worker.index);
  // Those that went to sleep as keepers have a keep-alive to watch now.
  if (threads_.count() > live_options_.threads_to_keep() &&
      live_options_.threads_to_keep() < live_options_.limits().core) {
    idle_.WakeAll();
  }
  if (worker.first_task) {
    RunTask(worker, worker.first_task, /*local=*/false,
            {worker.requested_at, 1});
    index.Release();
  } else {
    StartSearching(worker);
  }

  for (int64_t streak = 1; !TryRetireSurplus(worker);) {
    worker.steps.Add(1);
    worker.over_bound = 0;
    if (RunNext(worker)) {
      index.Release();
      ++streak;
      continue;
    }
    if (streak > 0) worker.idle_since = kNever;
    StartSearching(worker);
    if (!Spin(worker, std::exchange(streak, 0)) && !Park(worker)) break;
  }

  board_.RemoveThisThread();
  worker.cpu_meter.Stop(measured_);
  this_thread.executor = nullptr;
  this_worker = nullptr;
  // Leave as the last searcher would, in case a producer was counting on us.
  StartSearching(worker);
  StopSearching(worker);
  // Others may have stayed for a task that we ran.
  if (state() != PoolState::kRunning) idle_.WakeAll();
}

bool PoolCore::RunNext(Worker& worker) { return RunFrom(worker, run_queue_); }

DROVER_FLATTEN bool PoolCore::RunFrom(Worker& worker, RunQueue& run_queue) {
  std::optional<Task> task = run_queue.Pop();
  if (!task) return false;
  StopSearching(worker);
  const bool local = &run_queue != &run_queue_;
  if (local && &run_queue != worker.local) worker.steals.Add(1);
  RunTask(worker, *task, local, run_queue.sampler().Take(*task));
  return true;
}

void PoolCore::RunTask(Worker& worker, Task& task, bool local, Sample sample) {
  if (TaskAccess::FutureOf(task) != nullptr) {
    return RunDequeued(worker, Dequeued::Claim(task, this), sample);
  }
  worker.running.Add(1);
  const auto run = [&] {
    return TaskAccess::Run(task, this) ? RunResult::kSucceeded
                                       : RunResult::kFailed;
  };
  CountCompleted(
      worker, local,
      sample.weight == 0 ? run() : RunTimed(worker, sample, nullptr, run));
}

void PoolCore::RunDequeued(Worker& worker, Dequeued entry, Sample sample) {
  const bool local = !entry.takes_room;
  if (entry.kind == Dequeued::Kind::kClaimed) {
    FutureCore& claimed = *entry.future.release();
    if (claimed.metadata() != nullptr && ShouldShed(*claimed.metadata())) {
      return DropClaimed(worker, claimed, local, counters_.shed, shed_error_);
    }
    RunClaimed(worker, claimed, local, sample);
  } else if (entry.kind == Dequeued::Kind::kResumed) {
    RunResumed(worker, *entry.future.release(), entry.takes_room, sample);
  } else if (entry.kind == Dequeued::Kind::kCancelled) {
    Release(worker, local);
    ++counters_.cancelled;
  } else if (counters_.stale_entries.load(std::memory_order_relaxed) > 0) {
    --counters_.stale_entries;
  }
}

void PoolCore::RunClaimed(Worker& worker, FutureCore& future, bool local,
                          Sample sample) {
  if (state() != PoolState::kRunning && future.periodic()) [[unlikely]] {
    return DropClaimed(worker, future, local, counters_.cancelled,
                       CancelledBeforeStart());
  }
  const TaskMetadata* const metadata = future.metadata();
  if (future.Expired(this)) [[unlikely]] {
    return DropClaimed(worker, future, local, counters_.expired,
                       ExpiredError());
  }
  worker.running.Add(1);
  const auto run = [&] { return future.Run(this, /*counted=*/true); };
  const bool timed = metadata != nullptr || sample.weight > 0;
  CountCompleted(worker, local,
                 timed ? RunTimed(worker, sample, metadata, run) : run());
  future.Complete();
}

DROVER_NOINLINE void PoolCore::RunResumed(Worker& worker, FutureCore& job,
                                          bool takes_room, Sample sample) {
  const int64_t jobs = job.resumes_a_job() ? 1 : 0;
  const TaskMetadata* const metadata = job.metadata();
  const auto run = [&] { return job.Run(this, /*counted=*/true); };
  worker.helping.Add(1);
  worker.resumed.Add(jobs);
  if (metadata != nullptr || sample.weight > 0) {
    RunTimed(worker, sample, metadata, run);
  } else {
    run();
  }
  if (takes_room) ReleaseResumption(worker);
  worker.resumed.Add(-jobs);
  worker.helping.Add(-1);
  worker.resumptions.Add(1);
  job.Complete();
}

void PoolCore::ReleaseResumption(Worker& worker) {
  --counters_.admitted_resumptions;
  Release(worker, /*local=*/false);
}

DROVER_NOINLINE void PoolCore::DropClaimed(Worker& worker, FutureCore& future,
                                           bool local, Atomic<int64_t>& counter,
                                           const absl::Status& reason) {
  // The thread is not free while it runs on_drop.
  worker.helping.Add(1);
  future.Settle({reason});
  worker.helping.Add(-1);
  Release(worker, local);
  ++counter;
  future.Publish();
}

DROVER_NOINLINE bool PoolCore::ShouldShed(const TaskMetadata& metadata) {
  if (metadata.sheddable_since == kNever || !policies_.should_shed)
    return false;
  const Nanos now = Now();
  const absl::StatusOr<bool> shed =
      policies_.should_shed(absl::Nanoseconds(now - metadata.sheddable_since),
                            absl::Nanoseconds(now));
  if (!shed.ok()) Report(shed.status());
  return shed.value_or(false);
}

// A worker frees its task's room before it posts the task's continuation, so it
// must take room again if it is to run that.
void PoolCore::RunUnqueued(absl::FunctionRef<void()> run) {
  Worker& worker = *this_worker;
  if (!worker.between_tasks()) return run();
  admission_.AdmitRegardless();
  worker.local_balance.Add(-1);  // It is no task of this pool's.
  const Limits limits = live_options_.limits();
  if (admission_.counts().waiting() > limits.capacity()) {
    StartIdleThread({.ceiling = limits.max});  // Somebody was counting on us.
  }
  worker.helping.Add(1);
  run();
  worker.helping.Add(-1);
  worker.local_balance.Add(1);
  Release(worker, /*local=*/false);
}

void PoolCore::Release(Worker& worker, bool local) {
  if (local) return worker.local_balance.Add(-1);
  admission_.Release();
  task_limit_.NotifyOne();
}

void PoolCore::CountCompleted(Worker& worker, bool local, RunResult result) {
  Release(worker, local);
  worker.running.Add(-1);
  if (result != RunResult::kSucceeded) [[unlikely]] {
    if (result == RunResult::kNotCounted) return;
    worker.failed.Add(1);
  }
  worker.completed.Add(1);
}

void PoolCore::StopSearching(Worker& worker) {
  if (idle_.StopSearching(worker.member) && NeedsWorker()) WakeHelp();
}

// If each worker woke only the next, the last of a burst of long tasks would
// start after that many wake-ups in a row. Workers that are still busy show
// that the tasks are long, and then each step wakes four for every one of them.
DROVER_NOINLINE void PoolCore::WakeHelp() {
  WakeOrStartThread();
  const int64_t busy = CountBusy();
  if (busy < 2) return;
  constexpr int64_t kMost = 64;  // The caller's own task is waiting.
  const int64_t unstarted = admission_.counts().unfinished - busy;
  for (int64_t more = std::min({unstarted - 1, 4 * busy, kMost});
       more > 0 && idle_.WakeAnother(); --more) {
  }
}

inline bool PoolCore::TryRetireSurplus(Worker& worker) {
  const int max = live_options_.limits().max;
  return threads_.count() > max &&
         (worker.local == nullptr || worker.local->empty()) &&
         threads_.TryRetire(
             [max](const PoolCounts& counts) { return counts.threads > max; });
}

// A draining pool lets its idle threads go, as the JDK's does. Once it has had
// to start one again it keeps them until all is done, or a job of many small
// loops would start a thread for each. The last worker to go idle sees that no
// other is busy, and wakes the rest as it leaves.
bool PoolCore::TryRetireIdle() {
  const int kept = live_options_.threads_to_keep();
  return threads_.TryRetire([&](const PoolCounts& counts) {
    if (counts.waiting() >= 0) return false;
    if (counts.threads > kept && counts.threads > 1) return true;
    const bool drained =
        counts.closed && (!threads_.started_while_draining() ||
                          (counts.unfinished == 0 && CountBusy() <= 0));
    return (drained || counts.threads > kept) && CountHolds() == 0;
  });
}

// `streak` is how many tasks the worker has just run without a break.
bool PoolCore::Spin(Worker& worker, int64_t streak) {
  constexpr int kCatchUpPause = 6;
  const PoolState before = state();
  // With a busy worker for each CPU, a spinner may be keeping one waiting.
  if (CountBusy() - live_options_.blocked() >= cpus_ ||
      idle_.searching() > std::max(2, cpus_ / 2) ||
      (before != PoolState::kRunning && streak == 0)) {
    return false;
  }
  // Having caught up with a busy producer, let it get ahead again. Tasks then
  // cross between the cores in batches rather than a cache line at a time.
  if (streak > 2) Backoff::Pause(kCatchUpPause);
  return worker.spinner.SpinUntil(
      [&] { return HasWork() || state() != before; });
}

// Returns false if the worker has retired.
bool PoolCore::Park(Worker& worker) {
  const bool draining = state() != PoolState::kRunning;
  const Nanos monitor = draining ? MonitorDrain() : kNever;
  if (worker.local != nullptr) NotifyProducers();
  const Nanos now = Now();
  worker.idle_since = std::min(worker.idle_since, now);
  bool retired = false;
  const auto has_work = [&] {
    return HasWork() || threads_.count() > live_options_.limits().max;
  };
  worker.cpu_meter.Sleep(now);
  idle_.Park(worker.member, has_work, [&]() -> std::optional<Nanos> {
    worker.parks.Add(1);
    run_queue_.sampler().Restart();
    if (worker.local != nullptr) worker.local->sampler().Restart();
    if (!draining && state() != PoolState::kRunning) return std::nullopt;
    const Nanos alarm = SetAlarm(worker);
    if (alarm != kNever) return std::min(alarm, monitor);
    if (draining || ExpiryOf(worker) <= now) {
      retired = Expire(worker);
      if (retired) return std::nullopt;
      worker.idle_since = now;
    }
    return std::min(ExpiryOf(worker), monitor);
  });
  worker.cpu_meter.Wake(Now());
  ClearAlarm(worker);
  return !retired;
}

// When the worker will have something to give up: its thread, or memory.
Nanos PoolCore::ExpiryOf(Worker& worker) const {
  const int threads = threads_.count();
  const bool surplus =
      (threads > live_options_.threads_to_keep() &&
       (threads > 1 || CountHolds() == 0)) ||
      run_queue_.queue().has_extra_spare() ||
      (worker.local != nullptr && worker.local->queue().has_extra_spare());
  return surplus ? After(worker.idle_since, live_options_.keep_alive())
                 : kNever;
}

bool PoolCore::Expire(Worker& worker) {
  run_queue_.queue().ReleaseSpare();
  if (worker.local != nullptr) worker.local->queue().ReleaseSpare();
  return TryRetireIdle();
}

}  // namespace drover::internal
