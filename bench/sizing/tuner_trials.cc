#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "bench/harness/measure.h"
#include "bench/sizing/traffic.h"
#include "bench/sizing/trials.h"
#include "drover/policies/shedding.h"
#include "drover/runtime/cpus.h"
#include "drover/scheduler/auto_tuner.h"
#include "drover/scheduler/fixed_pool.h"
#include "drover/scheduler/scheduled_pool.h"

namespace drover::bench {
namespace {

constexpr int kSpells = 5;

struct Load {
  bool shifts() const { return workload.phases.size() > 1; }
  bool for_latency() const {
    return goal.queue_wait != absl::InfiniteDuration();
  }

  // What is compared: tasks a second, or the p99 latency in milliseconds.
  double FigureOf(const Service& service) const {
    return for_latency() ? service.p99 : service.throughput;
  }

  // Above 1 if `figure` is the better.
  double Ratio(double figure, double other) const {
    return for_latency() ? other / figure : figure / other;
  }

  std::string name;
  Workload workload;
  SizingGoal goal = {};
  int best = 0;  // The best size, if that follows from the backend.
};

std::vector<Load> Loads(const TrialConfig& config) {
  const int n = AvailableCpus();
  const auto us = [](int micros) { return absl::Microseconds(micros); };
  // The working set fits a core's own cache. A larger one lives in the shared
  // cache, where other tenants of a host change the figure threefold.
  const Job cpu = {.cpu = us(500), .working_set = size_t{512} << 10};
  const Job io = {us(200), us(5'000)};
  const Job slow = {us(50), us(10'000)};
  const Job query = {.wait = us(20'000)};
  const int clients = 256 * n;
  return {
      {"CPU-bound", {.phases = {{cpu}}, .clients = clients}},
      {"I/O-bound", {.phases = {{io}}, .clients = clients}},
      {"mixed", {.phases = {{{cpu.cpu}, slow}}, .clients = clients}},
      {"bursty",
       {.phases = {{slow}}, .rate = 200.0 * n, .burst = 40 * n},
       {absl::Milliseconds(5)}},
      {"phase-shifting",
       {.phases = {{cpu}, {io}},
        .phase_length = 10 * config.second,
        .clients = clients}},
      {.name = "thrashing",
       .workload = {.phases = {{query}},
                    .clients = 400,
                    .backend = {.capacity = 24}},
       .best = 24},
      {.name = "coroutines",
       .workload = {.phases = {{query}},
                    .clients = 400,
                    .as_coroutines = true,
                    .backend = {.capacity = 24}},
       .best = 24},
      {.name = "connections",
       .workload = {.phases = {{query}},
                    .clients = 400,
                    .backend = {.connections = 12}},
       .best = 12},
  };
}

// Measures over a whole cycle of phases if the load shifts. Otherwise returns
// the median of `spells` short intervals, so that one hiccup of the machine
// does not decide the result.
double Measure(const Load& load, Traffic& traffic, int spells,
               const TrialConfig& config) {
  if (load.shifts()) {
    return load.FigureOf(traffic.Watch(2 * load.workload.phase_length));
  }
  std::vector<double> figures(static_cast<size_t>(spells));
  // Bursts come five times a second, so 0.6 s holds a whole number of them.
  for (double& figure : figures) {
    figure = load.FigureOf(traffic.Watch(0.6 * config.second));
  }
  return Median(figures);
}

double RunFixed(const Load& load, int threads, const TrialConfig& config) {
  FixedPool<> pool(threads);
  Traffic traffic(pool, load.workload);
  traffic.Watch(config.second / 2);
  return Measure(load, traffic, /*spells=*/3, config);
}

// How `threads` does against `other` on a running pool. The machine's speed
// drifts by more than the margin, so the two alternate in short spells.
double Duel(const Load& load, Pool& pool, Traffic& traffic, int threads,
            int other, const TrialConfig& config) {
  const auto spell = [&](int size) {
    // The size is valid, so this cannot fail.
    pool.Reconfigure({.max_threads = size}).IgnoreError();
    traffic.Watch(0.2 * config.second);
    return Measure(load, traffic, /*spells=*/1, config);
  };
  std::vector<double> ratios(kSpells);
  for (double& ratio : ratios) {
    const double figure = spell(threads);
    ratio = load.Ratio(figure, spell(other));
  }
  return Median(ratios);
}

struct Tuned {
  double figure;
  double share_of_best;  // Left out for a load that shifts.
  int threads;           // The best size when the time for settling was up.
  // Only for a backend, since the CPUs' speed drifts by more than this figure.
  double cost_of_probing;
};

Tuned RunTuned(const Load& load, int threads, int ceiling, int best,
               const TrialConfig& config) {
  FixedPool<> pool(threads);
  ScheduledPool<> timers(1);
  std::atomic<int> best_so_far = threads;
  const Stopwatch watch;
  Traffic traffic(pool, load.workload);
  const auto note = [&](const TunerDecision& decision) {
    best_so_far = decision.best;
    if (config.verbose && decision.to != decision.from) {
      absl::PrintF("    %4.1f s: %s\n", watch.nanos() / 1e9,
                   decision.ToString());
    }
  };
  AutoTuner tuner(pool, timers, {.ceiling = ceiling, .goal = load.goal}, note);
  traffic.Watch(10 * config.second);
  Tuned result = {};
  result.threads = best_so_far;
  result.figure = load.best > 0 ? traffic.Watch(20 * config.second).throughput
                                : Measure(load, traffic, kSpells, config);
  // Any error has already been reported, and would show in the figure.
  tuner.Stop().IgnoreError();
  if (load.best > 0) {
    pool.Reconfigure({.max_threads = best_so_far}).IgnoreError();
    traffic.Watch(config.second / 2);
    result.cost_of_probing =
        1 - result.figure / traffic.Watch(3 * config.second).throughput;
  }
  if (!load.shifts()) {
    result.share_of_best =
        Duel(load, pool, traffic, result.threads, best, config);
  }
  return result;
}

// Returns the figure of each fixed size that is worth trying.
std::map<int, double> RunFixedSizes(const Load& load, int ceiling,
                                    const TrialConfig& config) {
  const int n = AvailableCpus();
  std::set<int> sizes = {n,      n + 1,  2 * n,  4 * n,  8 * n,  16 * n,
                         24 * n, 32 * n, 40 * n, 64 * n, ceiling};
  if (load.shifts()) sizes = {n + 1, 2 * n, 32 * n, 64 * n};
  if (load.best > 0) sizes = {load.best};
  absl::PrintF("  fixed:");
  std::map<int, double> figures;
  for (const int threads : sizes) {
    absl::PrintF(" %d: %.5g,", threads,
                 figures[threads] = RunFixed(load, threads, config));
    std::fflush(stdout);
  }
  return figures;
}

bool Try(const Load& load, const TrialConfig& config) {
  const int ceiling = std::max(128 * AvailableCpus(), 256);
  absl::PrintF("\n%s, in %s\n", load.name,
               load.for_latency() ? "ms at p99" : "tasks a second");
  const std::map<int, double> fixed = RunFixedSizes(load, ceiling, config);
  const auto by_result = [&](const auto& a, const auto& b) {
    return load.Ratio(a.second, b.second) < 1;
  };
  const auto best = *std::ranges::max_element(fixed, by_result);
  const int needed = std::ranges::find_if(fixed, [&](const auto& each) {
                       return each.first == best.first ||
                              load.Ratio(each.second, best.second) >= 0.95;
                     })->first;
  absl::PrintF("\n  best fixed: %d threads, and %d are enough\n", best.first,
               needed);

  bool met = true;
  for (const int start :
       load.best > 0 ? std::array{2, 200} : std::array{1, ceiling}) {
    const Tuned tuned = RunTuned(load, start, ceiling, best.first, config);
    // On a load that shifts, the tuner has no single size to compare in a Duel.
    const double share = load.shifts() ? load.Ratio(tuned.figure, best.second)
                                       : tuned.share_of_best;
    absl::PrintF("  tuned from %d: %d threads, %.5g; %.2f of the best", start,
                 tuned.threads, tuned.figure, share);
    if (load.best > 0)
      absl::PrintF("; probing costs %.1f%%", 100 * tuned.cost_of_probing);
    absl::PrintF("\n");
    met &= share >= 0.9 && tuned.cost_of_probing < 0.03 &&
           (load.shifts() || tuned.threads <= 2 * needed);
  }
  return met;
}

bool TryShedding(const TrialConfig& config) {
  constexpr int kThreads = 16;
  const absl::Duration handler = config.second / 5;
  FixedPool<ShedByDelay> pool(kThreads);
  Traffic traffic(pool,
                  {.phases = {{{.wait = handler}}},
                   .rate = 0.85 * kThreads / absl::ToDoubleSeconds(handler)});
  traffic.Watch(40 * config.second);
  const PoolStats stats = pool.Stats();
  absl::PrintF(
      "\nshedding: 200 ms handlers at 85%% load on 16 threads lose %d of %d\n",
      stats.shed, stats.submitted);
  return 1'000 * stats.shed <= stats.submitted;
}

}  // namespace

void TryTuner(const TrialConfig& config, Score& score) {
  for (const Load& load : Loads(config)) {
    if (config.Wants("tune " + load.name)) score.Add(Try(load, config));
  }
  if (config.Wants("shedding")) score.Add(TryShedding(config));
}

}  // namespace drover::bench
