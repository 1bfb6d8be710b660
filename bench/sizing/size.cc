// Finds the options for a described load by trying them on real pools.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "bench/harness/program.h"
#include "bench/sizing/traffic.h"
#include "drover/runtime/cpus.h"
#include "drover/scheduler/pool_options.h"
#include "drover/scheduler/thread_pool.h"

ABSL_FLAG(absl::Duration, cpu, absl::Microseconds(200),
          "How long a task computes, up to 1s");
ABSL_FLAG(absl::Duration, wait, absl::ZeroDuration(),
          "How long a task blocks, up to 10s");
ABSL_FLAG(double, rate, 1000,
          "Tasks a second, arriving at random: 1 to 200000");
ABSL_FLAG(absl::Duration, p99, absl::Milliseconds(20),
          "The goal: 99 tasks in 100 end within this time of being submitted");
ABSL_FLAG(absl::Duration, duration, absl::Seconds(2),
          "Of each trial, from 10ms to 10m");

namespace drover::bench {
namespace {

constexpr int kMostThreads = 2'048;
constexpr double kMostRefused = 0.001;

struct Request {
  double cpus_needed() const { return rate * absl::ToDoubleSeconds(job.cpu); }
  double threads_needed() const {
    return rate * absl::ToDoubleSeconds(job.cpu + job.wait);
  }

  Job job = {absl::GetFlag(FLAGS_cpu), absl::GetFlag(FLAGS_wait)};
  double rate = absl::GetFlag(FLAGS_rate);
  absl::Duration p99 = absl::GetFlag(FLAGS_p99);
  absl::Duration duration = absl::GetFlag(FLAGS_duration);
};

absl::Status Validate(const Request& request) {
  const absl::Duration zero = absl::ZeroDuration();
  absl::Status status = InRange("cpu", request.job.cpu, zero, absl::Seconds(1));
  status.Update(InRange("wait", request.job.wait, zero, absl::Seconds(10)));
  status.Update(InRange("rate", request.rate, 1.0, 200'000.0));
  status.Update(
      InRange("p99", request.p99, absl::Microseconds(1), absl::Hours(1)));
  status.Update(InRange("duration", request.duration, absl::Milliseconds(10),
                        absl::Minutes(10)));
  return status;
}

template <class... Args>
absl::Status Impossible(const absl::FormatSpec<Args...>& why,
                        const Args&... args) {
  return absl::OutOfRangeError("the goal is impossible: " +
                               absl::StrFormat(why, args...));
}

absl::Status CheckOnPaper(const Request& request) {
  const absl::Duration alone = request.job.cpu + request.job.wait;
  if (alone >= request.p99) {
    return Impossible("--cpu and --wait alone come to %s, and --p99 is %s",
                      absl::FormatDuration(alone),
                      absl::FormatDuration(request.p99));
  }
  if (request.cpus_needed() >= AvailableCpus()) {
    return Impossible("--cpu at that --rate takes %.1f CPUs, and there are %d",
                      request.cpus_needed(), AvailableCpus());
  }
  if (request.threads_needed() >= kMostThreads) {
    return Impossible(
        "that --rate keeps %.0f threads busy, and the most to be tried is %d",
        request.threads_needed(), kMostThreads);
  }
  return absl::OkStatus();
}

// Returns the options to try. They go from just too few threads to several
// times enough. Each size comes with no queue, and with the longest queue whose
// last task could still end in time.
std::vector<PoolOptions> Candidates(const Request& request) {
  const double slack =
      absl::ToDoubleSeconds(request.p99 - request.job.cpu - request.job.wait);
  const double each =
      std::max(absl::ToDoubleSeconds(request.job.cpu + request.job.wait), 1e-6);
  std::vector<PoolOptions> candidates;
  int threads = 0;
  for (const double factor : {0.9, 1.1, 1.3, 1.6, 2.0, 3.0, 5.0}) {
    threads = std::max(threads + 1,
                       static_cast<int>(factor * request.threads_needed()));
    if (threads > kMostThreads) break;
    const double drain =
        std::min(threads / each, request.rate * AvailableCpus() /
                                     std::max(request.cpus_needed(), 1e-6));
    for (const double capacity :
         {0.0, std::clamp<double>(slack * drain, 1,
                                  PoolOptions::kDefaultCapacity)}) {
      candidates.push_back({.core_threads = threads,
                            .max_threads = threads,
                            .queue_capacity = static_cast<int64_t>(capacity)});
    }
  }
  return candidates;
}

Service Try(const Request& request, const PoolOptions& options) {
  ThreadPool<> pool(options);
  pool.PrestartAll();
  Traffic traffic(pool, {.phases = {{request.job}}, .rate = request.rate});
  traffic.Watch(request.duration / 8 + request.job.cpu + request.job.wait);
  return traffic.Watch(request.duration);
}

absl::Status Size() {
  const Request request;
  if (absl::Status valid = Validate(request); !valid.ok()) return valid;
  if (absl::Status possible = CheckOnPaper(request); !possible.ok()) {
    return possible;
  }

  const std::vector<PoolOptions> candidates = Candidates(request);
  const double goal = absl::ToDoubleMilliseconds(request.p99);
  absl::PrintF(
      "On average this load keeps %.1f threads and %.1f of %d CPUs busy.\n\n"
      "  trial  threads  queue   ended/s  refused    p50 ms    p99 ms\n",
      request.threads_needed(), request.cpus_needed(), AvailableCpus());
  std::optional<PoolOptions> best;
  bool best_has_margin = false;
  for (size_t trial = 0; trial < candidates.size(); ++trial) {
    const PoolOptions& options = candidates[trial];
    absl::PrintF("%2d of %2d %7d %6d", trial + 1, candidates.size(),
                 options.max_threads, options.queue_capacity);
    std::fflush(stdout);
    const Service service = Try(request, options);
    const bool meets =
        service.p99 <= goal && service.refused_share <= kMostRefused;
    absl::PrintF(" %9.0f %7.2f%% %9.2f %9.2f  %s\n", service.throughput,
                 100 * service.refused_share, service.p50, service.p99,
                 meets ? "meets the goal" : "");
    // One short trial can be lucky, so prefer a setting that met it with ease.
    const double alone =
        absl::ToDoubleMilliseconds(request.job.cpu + request.job.wait);
    const bool margin =
        service.refused_share == 0 && service.p99 <= (alone + goal) / 2;
    if (meets && (!best || (margin && !best_has_margin))) {
      best = options;
      best_has_margin = margin;
    }
  }
  if (!best) {
    return Impossible(
        "no setting kept p99 within %s while refusing at most %.1f%% of the "
        "tasks",
        absl::FormatDuration(request.p99), 100 * kMostRefused);
  }
  absl::PrintF(
      "\nThe fewest threads that %s, as the value of a PoolOptions "
      "flag:\n\n%s\n",
      best_has_margin ? "meet the goal with room to spare"
                      : "meet the goal, though narrowly",
      AbslUnparseFlag(*best));
  return absl::OkStatus();
}

}  // namespace
}  // namespace drover::bench

int main(int argc, char** argv) {
  return drover::bench::RunProgram(
      argc, argv,
      "finds the pool options for a load, such as\n"
      "  --cpu=200us --wait=5ms --rate=2000 --p99=20ms",
      drover::bench::Size);
}
