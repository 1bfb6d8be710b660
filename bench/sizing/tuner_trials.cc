#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "bench/harness/measure.h"
#include "bench/sizing/traffic.h"
#include "bench/sizing/trials.h"
#include "drover/runtime/cpus.h"
#include "drover/scheduler/auto_tuner.h"
#include "drover/scheduler/fixed_pool.h"
#include "drover/scheduler/scheduled_pool.h"

namespace drover::bench {
namespace {

constexpr int kSpells = 7;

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
};

// The tuner's constants may be chosen on the practice loads, and on no others.
std::vector<Load> Loads(const TrialConfig& config) {
  const int n = AvailableCpus();
  const auto us = [](int micros) { return absl::Microseconds(micros); };
  const bool practice = config.practice;
  // The working set fits a core's own cache. A larger one lives in the shared
  // cache, where other tenants of a host change the figure threefold.
  const Job cpu = {.cpu = us(practice ? 2'000 : 500),
                   .working_set = size_t{practice ? 384U : 512U} << 10};
  const Job io = practice ? Job{us(500), us(4'000)} : Job{us(200), us(5'000)};
  const Job slow =
      practice ? Job{us(100), us(30'000)} : Job{us(50), us(10'000)};
  const int clients = (practice ? 150 : 256) * n;
  return {
      {"CPU-bound", {.phases = {{cpu}}, .clients = clients}},
      {"I/O-bound", {.phases = {{io}}, .clients = clients}},
      {"mixed", {.phases = {{{cpu.cpu}, slow}}, .clients = clients}},
      {"bursty",
       {.phases = {{slow}},
        .rate = (practice ? 100.0 : 200.0) * n,
        .burst = (practice ? 15 : 40) * n},
       {absl::Milliseconds(practice ? 10 : 5)}},
      {"phase-shifting",
       {.phases = {{cpu}, {io}},
        .phase_length = (practice ? 8 : 10) * config.second,
        .clients = clients}},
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
  int threads;           // The size when the time for settling was up.
  int reversals;         // Changes of direction over the whole run.
  int late_changes;      // Changes of size while the figure was taken.
};

Tuned RunTuned(const Load& load, int threads, int ceiling, int best,
               const TrialConfig& config) {
  FixedPool<> pool(threads);
  ScheduledPool<> timers(1);
  Tuned result = {};
  int direction = 0;
  const Stopwatch watch;
  const absl::Duration settling = 10 * config.second;
  Traffic traffic(pool, load.workload);
  const auto note = [&](const TunerDecision& decision) {
    if (decision.to == decision.from) return;
    if (config.verbose) {
      absl::PrintF("    %4.1f s: %s\n", watch.nanos() / 1e9,
                   decision.ToString());
    }
    const int now = decision.to > decision.from ? 1 : -1;
    if (std::exchange(direction, now) == -now) ++result.reversals;
    if (absl::Nanoseconds(watch.nanos()) > settling) ++result.late_changes;
  };
  AutoTuner tuner(pool, timers, {.ceiling = ceiling, .goal = load.goal}, note);
  traffic.Watch(settling);
  result.threads = pool.options().max_threads;
  result.figure = Measure(load, traffic, kSpells, config);
  // Any error has already been reported, and would show in the figure.
  tuner.Stop().IgnoreError();
  if (!load.shifts()) {
    result.share_of_best =
        Duel(load, pool, traffic, result.threads, best, config);
  }
  return result;
}

bool Try(const Load& load, const TrialConfig& config) {
  const int n = AvailableCpus();
  const int ceiling = 128 * n;
  absl::PrintF("\n%s, in %s\n  fixed:", load.name,
               load.for_latency() ? "ms at p99" : "tasks a second");
  std::map<int, double> grid;
  int best = n;
  for (const int threads :
       {n, n + 1, 2 * n, 4 * n, 8 * n, 16 * n, 32 * n, 64 * n, ceiling}) {
    if (grid.contains(threads)) continue;
    grid[threads] = RunFixed(load, threads, config);
    absl::PrintF(" %d: %.5g,", threads, grid[threads]);
    std::fflush(stdout);
    if (load.Ratio(grid[threads], grid[best]) > 1) best = threads;
  }
  absl::PrintF("\n");

  absl::PrintF("  best fixed: %d threads\n", best);
  const Tuned from_below = RunTuned(load, 1, ceiling, best, config);
  // On a load that shifts, the tuner has no single size to compare in a Duel,
  // so it is compared with a run at the best fixed size. The best of several
  // noisy runs is partly luck, so that size runs again, between the tuner's two
  // runs.
  const double reference = load.shifts() ? RunFixed(load, best, config) : 0;
  const Tuned from_above = RunTuned(load, ceiling, ceiling, best, config);

  bool met = true;
  for (const auto& [start, tuned] :
       {std::pair{1, from_below}, {ceiling, from_above}}) {
    const double ratio = load.shifts() ? load.Ratio(tuned.figure, reference)
                                       : tuned.share_of_best;
    const double over_rules = std::min(load.Ratio(tuned.figure, grid[n + 1]),
                                       load.Ratio(tuned.figure, grid[2 * n]));
    absl::PrintF(
        "  tuned from %d: %d threads, %.5g; %.2f of the best, %.2f of N + 1 "
        "and 2N; "
        "%d reversals, %d changes after settling\n",
        start, tuned.threads, tuned.figure, ratio, over_rules, tuned.reversals,
        tuned.late_changes);
    // A load that shifts calls for one reversal with each shift.
    met &= ratio >= 0.9 &&
           (load.shifts() ? over_rules > 1 && tuned.reversals <= 3
                          : tuned.reversals == 0 && tuned.late_changes == 0);
  }
  return met;
}

}  // namespace

void TryTuner(const TrialConfig& config, Score& score) {
  for (const Load& load : Loads(config)) {
    if (config.Wants("tune " + load.name)) score.Add(Try(load, config));
  }
}

}  // namespace drover::bench
