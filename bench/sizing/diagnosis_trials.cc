#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "bench/harness/measure.h"
#include "bench/sizing/traffic.h"
#include "bench/sizing/trials.h"
#include "drover/runtime/cpus.h"
#include "drover/scheduler/diagnose.h"
#include "drover/scheduler/thread_pool.h"

namespace drover::bench {
namespace {

// Other processes that keep CPUs busy.
class Neighbours {
 public:
  explicit Neighbours(int count) {
    for (; count > 0; --count) {
      const pid_t child = fork();
      if (child > 0) children_.push_back(child);
      if (child != 0) continue;
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      for (uint64_t state = 0;;) state = Opaque(Churn(state, 1));
    }
  }
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;

  ~Neighbours() {
    for (const pid_t child : children_) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
    }
  }

 private:
  std::vector<pid_t> children_;
};

struct Interval {
  Service service;
  LoadSnapshot before;
  LoadSnapshot after;
};

// A figure that a misconfiguration makes worse. Less is better.
struct Symptom {
  const char* name;
  double (*of)(const Interval&);
};

constexpr Symptom kRefused = {"% refused", [](const Interval& i) {
                                return 100 * i.service.refused_share;
                              }};
constexpr Symptom kWait = {
    "ms p99 wait", [](const Interval& i) { return i.service.p99_wait; }};
constexpr Symptom kPace = {"us between completions", [](const Interval& i) {
                             return 1e6 / i.service.throughput;
                           }};
constexpr Symptom kThreads = {
    "threads", [](const Interval& i) { return 1.0 * i.after.stats.threads; }};
constexpr Symptom kStarts = {
    "threads started", [](const Interval& i) {
      return static_cast<double>(i.after.stats.threads_started -
                                 i.before.stats.threads_started);
    }};

struct Case {
  std::string name;
  std::optional<Problem> problem;
  Symptom symptom;
  PoolOptions options;
  Workload workload;
  SizingGoal goal = {absl::Milliseconds(50)};
  int neighbours = 0;
};

std::vector<Case> Cases() {
  const int n = AvailableCpus();
  const Job io = {absl::Microseconds(100), absl::Milliseconds(5)};
  const Job cpu = {absl::Milliseconds(1)};
  const Job cached = {.cpu = absl::Milliseconds(1),
                      .working_set = size_t{1} << 20};
  const Workload steady = {.phases = {{io}}, .rate = 1'500};
  const auto sized = [](int core, int max, int64_t capacity,
                        int keep_alive_ms = 60'000) {
    return PoolOptions{.core_threads = core,
                       .max_threads = max,
                       .queue_capacity = capacity,
                       .keep_alive = absl::Milliseconds(keep_alive_ms)};
  };
  return {
      {"healthy, blocking", std::nullopt, kWait, sized(16, 16, 100), steady},
      {"healthy, computing",
       std::nullopt,
       kWait,
       PoolOptions::CpuBound(),
       {.phases = {{cpu}}, .rate = 400.0 * n}},
      {"max and queue too small", Problem::kOftenFull, kRefused, sized(2, 4, 2),
       steady},
      {"max too small, queue too large", Problem::kLongWaits, kWait,
       sized(4, 4, 10'000), steady},
      {"max too large",
       Problem::kTooManyThreads,
       kPace,
       sized(128 * n, 128 * n, 10'000),
       {.phases = {{cached}}, .clients = 256 * n},
       {}},
      {"core too small",
       Problem::kThreadChurn,
       kStarts,
       sized(1, 64, 0, 20),
       {.phases = {{io}}, .rate = 300, .burst = 30}},
      {"core too large", Problem::kIdleThreads, kThreads, sized(200, 200, 100),
       steady},
      {"max out of reach", Problem::kUnreachableMax, kWait,
       sized(4, 64, 65'536), steady},
      {"CPUs saturated by the pool",
       Problem::kCpusSaturated,
       kWait,
       sized(n, n, 10'000),
       {.phases = {{cpu}}, .rate = 1'300.0 * n}},
      {"CPUs saturated by neighbours",
       Problem::kCpusSaturated,
       kWait,
       sized(n, n, 10'000),
       {.phases = {{cpu}}, .rate = 600.0 * n},
       {absl::Milliseconds(50)},
       2 * n},
  };
}

// Each run has a new pool, so that one run's backlog does not burden the next.
Interval Run(const Case& trial, const PoolOptions& options,
             const TrialConfig& config) {
  ThreadPool<> pool(options);
  pool.PrestartAll();
  Traffic traffic(pool, trial.workload);
  traffic.Watch(config.second);
  const LoadSnapshot before = pool.MeasureLoad().value();
  const Service service = traffic.Watch(2 * config.second);
  return {service, before, pool.MeasureLoad().value()};
}

bool Try(const Case& trial, const TrialConfig& config) {
  const Neighbours neighbours(trial.neighbours);
  const PoolOptions options = ThreadPool<>(trial.options).options();
  const Interval bad = Run(trial, options, config);
  const Diagnosis diagnosis =
      Diagnose(options, bad.before, bad.after, trial.goal).value();
  absl::PrintF("\n%s: %s\n", trial.name, AbslUnparseFlag(trial.options));
  for (const Finding& finding : diagnosis.findings) {
    absl::PrintF("  %s\n", finding.text);
  }
  if (!trial.problem) return diagnosis.findings.empty();

  const PoolOptions& advice = diagnosis.advice;
  const Interval better = Run(trial, advice, config);
  const double before = trial.symptom.of(bad);
  const double after = trial.symptom.of(better);
  absl::PrintF("  With %s:\n  from %.1f to %.1f %s\n", AbslUnparseFlag(advice),
               before, after, trial.symptom.name);
  return diagnosis.findings.size() == 1 && diagnosis.Has(*trial.problem) &&
         after < 0.9 * before;
}

}  // namespace

void TryDiagnoses(const TrialConfig& config, Score& score) {
  for (const Case& trial : Cases()) {
    if (config.Wants("diagnose " + trial.name)) score.Add(Try(trial, config));
  }
}

}  // namespace drover::bench
