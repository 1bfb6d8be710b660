#include "drover/scheduler/internal/monitor/pool_monitor.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/os/cpu_quota.h"
#include "drover/runtime/internal/os/cpu_usage.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/trace.h"

namespace drover::internal {

RunResult PoolMonitor::RunTimed(Worker& worker, Sample sample,
                                const TaskMetadata* metadata,
                                absl::FunctionRef<RunResult()> run) const {
  const absl::string_view name =
      metadata != nullptr ? metadata->name : absl::string_view();
  const PoolOptions& options = pool_.options.initial();
  const bool is_own_sample = worker.runs_to_time > 0;
  if (is_own_sample) --worker.runs_to_time;
  const int64_t weight = is_own_sample ? 1 : sample.weight;
  const bool is_recorded = weight > 0 || options.trace != nullptr;
  const Nanos start = is_recorded ? Now() : this_thread.clock.Read();
  // A task that runs others inside it stays the one that snapshots show.
  const bool outermost = worker.running.value() + worker.helping.value() == 1;
  if (outermost) worker.current_task.Begin(name, start);
  if (sample.weight > 0) {
    worker.queue_wait.Add(start - sample.enqueued, sample.weight);
  }
  const Nanos outer_start = std::exchange(worker.timed_since, start);
  const RunResult result = run();
  worker.timed_since = outer_start;
  if (outermost) worker.current_task.End();
  if (!is_recorded) return result;
  const Nanos end = Now();
  if (weight > 0) {
    constexpr Nanos kLongRun = 200'000;
    if (end - start > kLongRun) worker.runs_to_time = Worker::kRunsToTime;
    worker.run_time.Add(end - start, weight);
    if (pool_.policies.note_run) {
      pool_.policies.note_run(
          {absl::Nanoseconds(end - start), pool_.threads.count()});
    }
  }
  if (options.trace != nullptr) {
    TryAllocate([&] {
      options.trace->Add(options.name, name, worker.thread_id, start, end);
    });
  }
  return result;
}

std::vector<RunningTask> PoolMonitor::Snapshot() const {
  std::vector<RunningTask> tasks;
  if (pool_.forked()) return tasks;
  for (Worker* worker = pool_.threads.workers(); worker;
       worker = worker->next) {
    if (worker->between_tasks()) continue;
    tasks.push_back(worker->current_task.Look(worker->steps.value()));
  }
  std::ranges::sort(tasks, std::greater(), &RunningTask::running_for);
  return tasks;
}

absl::StatusOr<LoadSnapshot> PoolMonitor::MeasureLoad() {
  if (pool_.forked()) return pool_.ForkedError();
  const std::optional<IdleTime> idle = IdleTimeOf(pool_.threads.affinity());
  const int cpus =
      idle ? idle->cpus : static_cast<int>(pool_.threads.affinity().size());
  const PoolOptions options = pool_.options.current();
  const int64_t capacity = options.queue_capacity;
  LoadSnapshot load = {
      .cpus = CapByCpuQuota(cpus),
      .process_cpu_time = absl::Nanoseconds(ProcessCpuTime()),
      .threads_can_change = !pool_.traits.serial,
      .capacity_can_change = pool_.policies.queue_grows,
      .grows_before_full = pool_.policies.should_grow(
          {options.core_threads,
           std::clamp<int64_t>(capacity - 1, 0, PoolOptions::kMaxCapacity),
           capacity}),
  };
  load.stats = Stats();
  if (load.stats.suspended > 0) {
    int64_t entries = load.stats.timers - load.stats.queued;
    pool_.ForEachRunQueue(
        [&](const RunQueue& queue) { entries += queue.EstimateEntries(); });
    load.queued_resumptions = std::max<int64_t>(entries, 0);
  }
  load.time = absl::Nanoseconds(Now());
  // Where the system does not say, other processes are taken to use no CPU.
  load.idle_cpu_time = idle ? absl::Nanoseconds(idle->total)
                            : cpus * load.time - load.process_cpu_time;

  measured_ = true;
  for (Worker* worker = pool_.threads.workers(); worker;
       worker = worker->next) {
    const std::optional<CpuMeter::Totals> totals = worker->cpu_meter.Read();
    if (!totals) {
      return pool_.ErrorAbout(
          absl::StatusCode::kUnavailable,
          "cannot be measured without its threads' CPU clocks");
    }
    load.has_cpu_wait &= totals->has_cpu_wait;
    load.busy_time += absl::Nanoseconds(totals->busy_time);
    load.cpu_time += absl::Nanoseconds(totals->cpu_time);
    load.cpu_wait += absl::Nanoseconds(totals->cpu_wait);
    load.preemptions += totals->preemptions;
    load.resumptions += worker->resumptions.value();
    load.work_by_thread.push_back(worker->completed.value() +
                                  worker->resumptions.value() +
                                  worker->steals.value());
  }
  // The list has the newest worker first. Reversing it keeps each worker at the
  // same index in every snapshot.
  std::ranges::reverse(load.work_by_thread);
  load.earlier_size = size_history_.Add(load, options.max_threads);
  return load;
}

std::string PoolMonitor::DescribeWhatIsLeft() const {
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
  return text + DescribeJobs(jobs_.Collect(kMostNamed));
}

Nanos PoolMonitor::CheckDrain() {
  int64_t progress =
      pool_.counters.cancelled + pool_.counters.expired + pool_.counters.shed;
  for (const Worker* worker = pool_.threads.workers(); worker;
       worker = worker->next) {
    progress += worker->completed.value() + worker->resumptions.value() +
                worker->steals.value();
  }
  jobs_.ForEachList(
      [&](const JobList& list) { progress += list.counts().completed; });
  return drain_monitor_.Check(progress, Now(), pool_.executor, [this] {
    return absl::StrCat(Describe(pool_.options.initial()), " has ",
                        DescribeWhatIsLeft());
  });
}

// A run queue that is not empty may hold only stale entries, so the caller says
// whether any task is queued.
absl::Duration PoolMonitor::OldestWait(bool any_queued) const {
  if (pool_.forked()) return absl::ZeroDuration();
  OldestWaitEstimator::Look look;
  const auto look_at = [&](const RunQueue& run_queue) {
    const Sampler& sampler = run_queue.sampler();
    // Empty run queues count here, since their tasks may have been stolen.
    look.latest_sample = std::max(look.latest_sample, sampler.latest_sample());
    if (!any_queued || run_queue.empty()) return;
    look.any_waiting = true;
    look.oldest_sample = std::min(look.oldest_sample, sampler.OldestSample());
  };
  look_at(pool_.run_queue);
  for (const Worker* worker = pool_.threads.workers(); worker;
       worker = worker->next) {
    look.steps += worker->steps.value();
    if (worker->local != nullptr) look_at(*worker->local);
  }
  return absl::Nanoseconds(oldest_wait_.Estimate(look, Now()));
}

PoolStats PoolMonitor::Stats() const {
  PoolStats stats = {
      .blocked = pool_.options.blocked(),
      .peak_threads = pool_.threads.peak_threads(),
      .threads_started = pool_.threads.threads_started(),
      .peak_queued = pool_.admission.peak_waiting(),
      .spares_denied = pool_.counters.spares_denied,
      .found_full = pool_.counters.found_full,
      .rejected = pool_.counters.rejected,
      .ran_in_caller = pool_.counters.ran_in_caller,
      .evicted = pool_.counters.evicted,
      .expired = pool_.counters.expired,
      .shed = pool_.counters.shed,
      .cancelled = pool_.counters.cancelled,
      .handed_back = pool_.counters.handed_back,
  };

  int64_t running = 0;
  int64_t resumed = 0;
  for (const Worker* worker = pool_.threads.workers(); worker;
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
  jobs_.ForEachList([&](const JobList& list) { list.counts().AddTo(stats); });
  resumed = std::min(resumed, stats.suspended);
  stats.suspended -= resumed;
  stats.threads = pool_.threads.count();
  if (!pool_.forked()) {
    for (const auto& source : pool_.sources) source->AddStats(stats);
  }
  stats.queued =
      std::max<int64_t>(pool_.CountUnfinished() - running, 0) + stats.timers;
  stats.oldest_wait =
      std::max(stats.oldest_wait, OldestWait(stats.queued > stats.timers));
  stats.submitted = CountSubmitted(stats, running + resumed);
  stats.unhandled_errors = pool_.counters.unhandled_errors;
  return stats;
}

}  // namespace drover::internal
