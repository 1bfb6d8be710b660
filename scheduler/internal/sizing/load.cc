#include "drover/scheduler/internal/sizing/load.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "absl/time/time.h"
#include "drover/runtime/histogram.h"
#include "drover/runtime/pool_stats.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {
namespace {

// Counts the threads that did any work between the snapshots. The latest
// sleeper is woken first, so this is about the most that were needed at once.
int CountThreadsUsed(const LoadSnapshot& before, const LoadSnapshot& after) {
  int used = 0;
  for (size_t i = 0; i < after.work_by_thread.size(); ++i) {
    const bool is_new = i >= before.work_by_thread.size();
    if (after.work_by_thread[i] > (is_new ? 0 : before.work_by_thread[i])) {
      ++used;
    }
  }
  return std::max(used, after.stats.active);
}

}  // namespace

Load::Load(const LoadSnapshot& before, const LoadSnapshot& after)
    : seconds(absl::ToDoubleSeconds(after.time - before.time)),
      queued(static_cast<double>(after.stats.queued - after.stats.timers)),
      threads(after.stats.threads),
      has_cpu_wait(after.has_cpu_wait),
      cpus(after.cpus) {
  const auto count = [&](int64_t PoolStats::* field) {
    return std::max<int64_t>(after.stats.*field - before.stats.*field, 0);
  };
  const auto rate = [&](int64_t total) {
    return static_cast<double>(total) / seconds;
  };
  const auto average = [&](absl::Duration LoadSnapshot::* field) {
    return std::max(absl::ToDoubleSeconds(after.*field - before.*field), 0.0) /
           seconds;
  };

  // A timer counts as an arrival when it comes due, so one that is cancelled
  // never counts.
  const int64_t submitted = std::max<int64_t>(
      count(&PoolStats::submitted) - count(&PoolStats::cancelled) -
          (after.stats.timers - before.stats.timers),
      0);
  events = submitted + count(&PoolStats::completed);
  arrivals = rate(submitted);
  throughput = rate(std::max<int64_t>(count(&PoolStats::completed), 1));
  full_share = std::min(
      rate(count(&PoolStats::found_full)) / std::max(arrivals, rate(1)), 1.0);

  busy = average(&LoadSnapshot::busy_time);
  running = average(&LoadSnapshot::cpu_time);
  runnable = average(&LoadSnapshot::cpu_wait);
  blocked = std::max(busy - running - runnable, 0.0);
  preemptions = rate(after.preemptions - before.preemptions);
  process_cpus = average(&LoadSnapshot::process_cpu_time);
  spare_cpus =
      std::min(average(&LoadSnapshot::idle_cpu_time), cpus - process_cpus);

  threads_used =
      std::max(CountThreadsUsed(before, after), static_cast<int>(busy));
  const int64_t started = count(&PoolStats::threads_started);
  threads_replaced =
      std::min(started, started + before.stats.threads - threads);

  // The histogram misses tasks that are still waiting or were shed. So if every
  // thread is busy, also estimate the wait from the length of the queue.
  Histogram waits = after.stats.queue_wait;
  waits -= before.stats.queue_wait;
  wait = absl::ToDoubleSeconds(waits.Percentile(0.99));
  if (all_threads_busy()) wait = std::max(wait, queued / throughput);
}

int Load::ThreadsToFillCpus() const {
  // Tasks block at uneven times, so leaving no CPU idle takes more threads than
  // the average suggests. Subtracting 0.25 keeps noise from adding a thread to
  // a load that only computes.
  constexpr double kUnevenness = 1.5;
  const double per_cpu = 1 + kUnevenness * blocked / std::max(running, 1e-6);
  return AsThreads(cpus * per_cpu - 0.25);
}

bool Load::limited_by_cpu() const {
  // For a thread that ever sleeps, time that a hypervisor takes looks like
  // blocking. Unlike real blocking it leaves no CPU idle, so `spare_cpus` tells
  // the two apart.
  const bool fills_them = running >= 0.95 * cpus ||
                          (running >= 0.5 * cpus && spare_cpus < 0.03 * cpus);
  const bool may_wait_for_cpus =
      !has_cpu_wait || runnable >= (running + blocked) / 4;
  return fills_them || threads >= ThreadsToFillCpus() ||
         (no_cpu_to_spare() && may_wait_for_cpus);
}

int AsThreads(double count) {
  return static_cast<int>(
      std::clamp<double>(std::ceil(count), 1, PoolOptions::kMaxThreads));
}

}  // namespace drover::internal
