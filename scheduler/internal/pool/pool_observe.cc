// PoolCore: what it says about itself.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/os/cpu_quota.h"
#include "drover/runtime/internal/os/cpu_usage.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/trace.h"

namespace drover::internal {

RunResult PoolCore::RunTimed(Worker& worker, Sample sample,
                             const TaskMetadata* metadata,
                             absl::FunctionRef<RunResult()> run) {
  const std::string* const name =
      metadata != nullptr ? &metadata->options.name : nullptr;
  const Nanos start = Now();
  // A task that runs others inside it stays the one that snapshots show.
  const bool outermost = worker.running.value() + worker.helping.value() == 1;
  if (outermost) worker.current_task.Set({name, start});
  if (sample.weight > 0)
    worker.queue_wait.Add(start - sample.enqueued, sample.weight);
  const RunResult result = run();
  const Nanos end = Now();
  if (outermost) worker.current_task.Set({});
  if (sample.weight > 0) worker.run_time.Add(end - start, sample.weight);
  if (const PoolOptions& options = live_options_.initial();
      options.trace != nullptr) {
    TryAllocate([&] {
      options.trace->Add(options.name,
                         name != nullptr ? absl::string_view(*name) : "",
                         worker.thread_id, start, end);
    });
  }
  return result;
}

std::vector<RunningTask> PoolCore::Snapshot() const {
  std::vector<RunningTask> tasks;
  if (fork_detector_.forked()) return tasks;
  for (Worker* worker = threads_.workers(); worker; worker = worker->next) {
    if (worker->between_tasks()) continue;
    tasks.push_back(worker->current_task.Look(worker->steps.value()));
  }
  std::ranges::sort(tasks, std::greater(), &RunningTask::running_for);
  return tasks;
}

absl::StatusOr<LoadSnapshot> PoolCore::MeasureLoad() {
  if (fork_detector_.forked()) return ForkedError();
  const std::optional<IdleTime> idle = IdleTimeOf(threads_.affinity());
  const int cpus =
      idle ? idle->cpus : static_cast<int>(threads_.affinity().size());
  const PoolOptions options = live_options_.current();
  const int64_t capacity = options.queue_capacity;
  LoadSnapshot load = {
      .cpus = CapByCpuQuota(cpus),
      .process_cpu_time = absl::Nanoseconds(ProcessCpuTime()),
      .threads_can_change = !serial(),
      .capacity_can_change = policies_.queue_grows,
      .grows_before_full = policies_.should_grow(
          {options.core_threads,
           std::clamp<int64_t>(capacity - 1, 0, PoolOptions::kMaxCapacity),
           capacity}),
  };
  load.stats = Stats();
  load.time = absl::Nanoseconds(Now());
  // Where the system does not say, other processes are taken to use no CPU.
  load.idle_cpu_time = idle ? absl::Nanoseconds(idle->total)
                            : cpus * load.time - load.process_cpu_time;

  measured_ = true;
  for (Worker* worker = threads_.workers(); worker; worker = worker->next) {
    const std::optional<CpuMeter::Totals> totals = worker->cpu_meter.Read();
    if (!totals) {
      return ErrorAbout(absl::StatusCode::kUnavailable,
                        "cannot be measured without its threads' CPU clocks");
    }
    load.has_cpu_wait &= totals->has_cpu_wait;
    load.busy_time += absl::Nanoseconds(totals->busy_time);
    load.cpu_time += absl::Nanoseconds(totals->cpu_time);
    load.cpu_wait += absl::Nanoseconds(totals->cpu_wait);
    load.preemptions += totals->preemptions;
    load.work_by_thread.push_back(worker->completed.value() +
                                  worker->steals.value());
  }
  std::ranges::reverse(load.work_by_thread);  // New ones go at the end.
  return load;
}

std::string PoolCore::DescribeWhatIsLeft() const {
  const PoolStats stats = Stats();
  std::string text = absl::StrCat(
      stats.active, " running and ", stats.queued, " waiting",
      stats.timers > 0 ? absl::StrCat(" (", stats.timers, " not yet due)") : "",
      " on ", stats.threads, stats.threads == 1 ? " thread" : " threads",
      stats.suspended > 0
          ? absl::StrCat(", and ", stats.suspended, " suspended")
          : "");
  const std::vector<RunningTask> tasks = Snapshot();
  for (size_t i = 0; i < std::min(tasks.size(), kMostNamed); ++i) {
    absl::StrAppend(&text, "; ", tasks[i].ToString());
  }
  return text + DescribeJobs(CollectJobs(kMostNamed));
}

// Returns when to call it again.
Nanos PoolCore::MonitorDrain() {
  int64_t progress = counters_.cancelled + counters_.expired + counters_.shed;
  for (const Worker* worker = threads_.workers(); worker;
       worker = worker->next) {
    progress += worker->completed.value() + worker->resumptions.value() +
                worker->steals.value();
  }
  ForEachJobList(
      [&](const JobList& list) { progress += list.counts().completed; });
  return drain_monitor_.Check(progress, Now(), *this, [this] {
    return absl::StrCat(Describe(live_options_.initial()), " has ",
                        DescribeWhatIsLeft());
  });
}

int64_t PoolCore::CountUnfinished() const {
  int64_t count = admission_.counts().unfinished - counters_.drained_locally -
                  counters_.admitted_resumptions;
  for (const Worker* worker = threads_.workers(); worker;
       worker = worker->next) {
    count += worker->local_balance.value();
  }
  return count;
}

// A run queue that is not empty may hold only stale entries, so the caller says
// whether any task is queued.
absl::Duration PoolCore::OldestWait(bool any_queued) const {
  if (fork_detector_.forked()) return absl::ZeroDuration();
  OldestWaitEstimator::Look look;
  const auto look_at = [&](const RunQueue& run_queue) {
    const Sampler& sampler = run_queue.sampler();
    // Empty run queues count here, since their tasks may have been stolen.
    look.latest_sample = std::max(look.latest_sample, sampler.latest_sample());
    if (!any_queued || run_queue.empty()) return;
    look.any_waiting = true;
    look.oldest_sample = std::min(look.oldest_sample, sampler.OldestSample());
  };
  look_at(run_queue_);
  for (const Worker* worker = threads_.workers(); worker;
       worker = worker->next) {
    look.steps += worker->steps.value();
    if (worker->local != nullptr) look_at(*worker->local);
  }
  return absl::Nanoseconds(oldest_wait_.Estimate(look, Now()));
}

PoolStats PoolCore::Stats() const {
  PoolStats stats = {
      .blocked = live_options_.blocked(),
      .peak_threads = threads_.peak_threads(),
      .threads_started = threads_.threads_started(),
      .peak_queued = admission_.peak_waiting(),
      .spares_denied = counters_.spares_denied,
      .found_full = counters_.found_full,
      .rejected = counters_.rejected,
      .ran_in_caller = counters_.ran_in_caller,
      .evicted = counters_.evicted,
      .expired = counters_.expired,
      .shed = counters_.shed,
      .cancelled = counters_.cancelled,
      .handed_back = counters_.handed_back,
  };

  int64_t running = 0;
  int64_t resumed = 0;
  for (const Worker* worker = threads_.workers(); worker;
       worker = worker->next) {
    stats.completed += worker->completed.value();
    stats.failed += worker->failed.value();
    stats.steals += worker->steals.value();
    stats.parks += worker->parks.value();
    worker->queue_wait.AddTo(stats.queue_wait);
    worker->run_time.AddTo(stats.run_time);
    running += worker->running.value();
    resumed += worker->resumed.value();
    stats.active += worker->between_tasks() ? 0 : 1;
  }
  ForEachJobList([&](const JobList& list) { list.counts().AddTo(stats); });
  resumed = std::min(resumed, stats.suspended);
  stats.suspended -= resumed;
  stats.threads = threads_.count();
  if (!fork_detector_.forked()) AddStats(stats);
  stats.queued =
      std::max<int64_t>(CountUnfinished() - running, 0) + stats.timers;
  stats.oldest_wait =
      std::max(stats.oldest_wait, OldestWait(stats.queued > stats.timers));
  stats.submitted = CountSubmitted(stats, running + resumed);
  stats.unhandled_errors = counters_.unhandled_errors;
  return stats;
}

}  // namespace drover::internal
