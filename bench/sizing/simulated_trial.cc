#include "bench/sizing/simulated_trial.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "bench/sizing/simulated_pool.h"
#include "drover/scheduler/tuning.h"

namespace drover::bench {
namespace {

double TimeToSettle(const SimulatedLoad& load) {
  return std::max(10.0, 100 * load.after.length());
}

// The throughput of a fixed size, under the load's last conditions.
double RunFixed(SimulatedLoad load, int threads) {
  load.change_at = load.stall = load.noise = 0;
  SimulatedPool pool(load, threads);
  // The run goes on until chance has little part in the figure.
  const auto run = [&](double seconds, double tasks) {
    const double start = pool.now();
    const auto before = static_cast<double>(pool.completed());
    const double lengths = std::max(load.after.length(), 0.01);
    const double wanted = tasks * lengths / load.after.length();
    do {
      pool.RunUntil(pool.now() + seconds * lengths);
    } while (static_cast<double>(pool.completed()) - before < wanted);
    return (static_cast<double>(pool.completed()) - before) /
           (pool.now() - start);
  };
  run(10, 1'000);
  const double throughput =
      run(50, load.spread == SimulatedLoad::Spread::kNone ? 8'000 : 30'000);
  return load.rate > 0 ? std::min(throughput, load.rate) : throughput;
}

class TunedPool {
 public:
  struct Spell {
    double throughput;
    int median_size;
  };

  TunedPool(const SimulatedLoad& load, std::string& log)
      : pool_(load, load.start), log_(log) {}

  // It goes on, if need be, until each thread has run that many `tasks`.
  Spell RunFor(double seconds, double tasks = 0) {
    const double start = pool_.now();
    const auto before = pool_.completed();
    std::vector<int> sizes;
    while (pool_.now() < start + seconds || tasks > 0) {
      Step();
      sizes.push_back(pool_.threads());
      const auto earlier = pool_.completed();
      pool_.RunUntil(pool_.now() + absl::ToDoubleSeconds(kOptions.period));
      tasks -= static_cast<double>(pool_.completed() - earlier) /
               std::max(pool_.running(), 1);
    }
    std::ranges::sort(sizes);
    return {
        static_cast<double>(pool_.completed() - before) / (pool_.now() - start),
        sizes[sizes.size() / 2]};
  }

 private:
  static constexpr TunerOptions kOptions = {};

  void Step() {
    const PoolOptions options = {.core_threads = pool_.threads(),
                                 .max_threads = pool_.threads()};
    TunerStep step =
        Tune(kOptions, std::move(state_), options, pool_.Snapshot()).value();
    state_ = std::move(step.state);
    if (step.decision.to == step.decision.from) return;
    absl::StrAppendFormat(&log_, "%7.2f s: %s\n", pool_.now(),
                          step.decision.ToString());
    pool_.Resize(step.decision.to);
  }

  SimulatedPool pool_;
  TunerState state_;
  std::string& log_;
};

}  // namespace

SimulatedTrial::SimulatedTrial(const SimulatedLoad& load, TaskLength length) {
  const double settling = TimeToSettle(load);
  TunedPool pool(load, log);
  if (load.change_at > 0) pool.RunFor(load.change_at);
  pool.RunFor(settling, length == TaskLength::kAsRun ? 100 : 0);
  const TunedPool::Spell early = pool.RunFor(settling);
  const TunedPool::Spell late = pool.RunFor(4 * settling);

  std::map<int, double> fixed;
  const int ceiling = TunerOptions().ceiling;
  for (int size = 1; size < ceiling; size += size / 5 + 1) fixed[size] = 0;
  for (const int size :
       {ceiling, load.start, early.median_size, late.median_size})
    fixed[size] = 0;
  double best = 0;
  for (auto& [size, throughput] : fixed)
    best = std::max(best, throughput = RunFixed(load, size));

  needed = std::ranges::find_if(fixed, [=](auto& each) {
             return each.second >= 0.95 * best;
           })->first;
  threads = early.median_size;
  share_of_best = fixed[threads] / best;
  measured_share = early.throughput / best;
  share_of_start = late.throughput / fixed[load.start];
  cost_of_probing = 1 - late.throughput / fixed[late.median_size];
}

}  // namespace drover::bench
