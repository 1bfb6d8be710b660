#include "drover/scheduler/diagnose.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "drover/runtime/unbounded.h"
#include "drover/scheduler/internal/sizing/load.h"

namespace drover {
namespace {

using internal::AsThreads;
using internal::Load;

constexpr double kLeastSeconds = 0.1;
constexpr int64_t kLeastEvents = 50;
constexpr double kOftenFull = 0.01;
constexpr double kLongWaitWithoutGoal = 0.1;
constexpr absl::Duration kEarlierSizeCountsFor = absl::Minutes(5);

std::string Time(double seconds) {
  return seconds >= 1      ? absl::StrFormat("%.1f s", seconds)
         : seconds >= 1e-3 ? absl::StrFormat("%.1f ms", seconds * 1e3)
                           : absl::StrFormat("%.1f us", seconds * 1e6);
}

class Diagnoser {
 public:
  Diagnoser(const PoolOptions& options, const LoadSnapshot& before,
            const LoadSnapshot& after, SizingGoal goal)
      : options_(options),
        pool_(after),
        load_(before, after),
        has_goal_(goal.queue_wait != absl::InfiniteDuration()),
        long_wait_(has_goal_ ? absl::ToDoubleSeconds(goal.queue_wait)
                             : kLongWaitWithoutGoal),
        diagnosis_{.findings = {},
                   .advice = {.core_threads = options.core_threads,
                              .max_threads = options.max_threads,
                              .queue_capacity = options.queue_capacity,
                              .keep_alive = options.keep_alive}} {}

  Diagnosis Examine() && {
    if (load_.seconds < kLeastSeconds || load_.events < kLeastEvents) {
      Note(Problem::kTooLittleData,
           "There is too little to go on: %d submissions and completions in "
           "%s, where it takes %d and %s.",
           load_.events, Time(load_.seconds), kLeastEvents,
           Time(kLeastSeconds));
    } else if (!CheckForTooManyThreads() && !CheckForShortage() &&
               !CheckForChurn()) {
      CheckForIdleThreads();
    }
    CheckThatMaxCanBeReached();
    return std::move(diagnosis_);
  }

 private:
  bool CheckForTooManyThreads() {
    const int enough = load_.ThreadsToFillCpus();
    if (load_.busy <= 2 * enough || load_.runnable <= 2 * load_.cpus ||
        load_.preemptions < 10 * load_.cpus) {
      return false;
    }
    Note(Problem::kTooManyThreads,
         "max_threads (%d) is too large: %.0f busy threads spend %.0f%% of "
         "their time waiting for %d CPUs and are switched out %.0f times a "
         "second, where %d would do.",
         options_.max_threads, load_.busy,
         100 * std::min(load_.runnable / load_.busy, 1.0), load_.cpus,
         load_.preemptions, enough);
    SetMax(std::min(enough, options_.max_threads));
    return true;
  }

  bool CheckForShortage() {
    const bool full = load_.full_share > kOftenFull;
    // While some threads go unused, a task waits only for one of them to wake,
    // so a long wait does not show a shortage.
    const bool slow =
        load_.wait > long_wait_ &&
        (load_.threads_used >= load_.threads || load_.no_cpu_to_spare());
    // With throughput as the goal, any standing queue is work left undone.
    const bool behind = !has_goal_ && load_.all_threads_busy() &&
                        load_.wait > load_.service_time() / 4;
    if (!full && !slow && !behind) return false;

    if (load_.limited_by_cpu() && (slow || load_.no_cpu_to_spare())) {
      ExplainSaturation();
    } else if (CheckForOtherBottleneck()) {
      return true;
    } else if (full && !slow) {
      ExplainRefusals();
    } else {
      ExplainWaits();
    }
    return true;
  }

  // Waiting for a lock or a backend looks like any other blocking. It shows
  // only once the pool has been measured at two sizes.
  bool CheckForOtherBottleneck() {
    if (!pool_.earlier_size || !load_.all_threads_busy() ||
        pool_.time - pool_.earlier_size->time > kEarlierSizeCountsFor) {
      return false;
    }
    std::pair fewer = {pool_.earlier_size->threads,
                       pool_.earlier_size->throughput};
    std::pair more = {load_.threads, load_.throughput};
    if (more < fewer) std::swap(fewer, more);
    if (more.first < 1.5 * fewer.first || more.second > 1.1 * fewer.second)
      return false;
    Note(Problem::kOtherBottleneck,
         "More threads did not help: %d finish %.0f tasks a second and %d "
         "finish "
         "%.0f, so the tasks are waiting for something else, such as a lock or "
         "a "
         "backend.",
         fewer.first, fewer.second, more.first, more.second);
    SetMax(std::min(options_.max_threads, fewer.first));
    ShortenQueue(fewer.second);
    return true;
  }

  void ExplainSaturation() {
    const double neighbours =
        std::max(load_.cpus - load_.process_cpus - load_.spare_cpus, 0.0);
    Note(Problem::kCpusSaturated,
         "The CPUs are saturated%s, so more threads will not help: of %d, this "
         "pool uses %.1f, the rest of the process %.1f and other processes "
         "%.1f, while %.0f tasks a second arrive and %.0f finish.",
         load_.no_cpu_to_spare() ? "" : " whenever tasks wait", load_.cpus,
         load_.running, std::max(load_.process_cpus - load_.running, 0.0),
         neighbours, load_.arrivals, load_.throughput);
    if (load_.no_cpu_to_spare()) ShortenQueue(load_.throughput);
  }

  void ExplainRefusals() {
    Note(Problem::kOftenFull,
         "max_threads (%d) and queue_capacity (%d) are too small: %.0f%% of "
         "submissions find the pool full, as %.0f tasks a second arrive and "
         "each takes %s.",
         options_.max_threads, options_.queue_capacity, 100 * load_.full_share,
         load_.arrivals, Time(load_.service_time()));
    SetMax(std::max(options_.max_threads, ThreadsWanted()));
    SetCapacity(std::max(options_.queue_capacity,
                         CapacityFor(RateWith(advice().max_threads))));
  }

  void ExplainWaits() {
    const std::string evidence = absl::StrFormat(
        "tasks of %s wait %s for a thread, as %.0f a second arrive and %.0f "
        "finish",
        Time(load_.service_time()), Time(load_.wait), load_.arrivals,
        load_.throughput);
    if (!one_size() &&
        std::max(load_.threads, load_.threads_used) < options_.max_threads) {
      Note(Problem::kUnreachableMax,
           "The pool stays at %d threads, since it grows to max_threads (%d) "
           "only once its queue fills: %s.",
           load_.threads, options_.max_threads, evidence);
    } else {
      Note(Problem::kLongWaits,
           "max_threads (%d) is too small for so long a queue: %s.",
           options_.max_threads, evidence);
    }
    const int threads = ThreadsWanted();
    SetMax(std::max(options_.max_threads, threads));
    if (!pool_.grows_before_full || threads <= options_.max_threads) {
      SetCore(std::max(threads, options_.core_threads));
    }
    ShortenQueue(RateWith(advice().max_threads));
  }

  bool CheckForChurn() {
    const double per_second =
        static_cast<double>(load_.threads_replaced) / load_.seconds;
    if (load_.threads_replaced < 4 ||
        per_second < std::max(1.0, load_.throughput / 200)) {
      return false;
    }
    const int needed = std::min(load_.threads_used, options_.max_threads);
    const bool core_expires = needed <= options_.core_threads;
    Note(Problem::kThreadChurn,
         "%s is too small: bursts need %d threads, and %.0f a second are "
         "started only to expire again.",
         core_expires
             ? absl::StrCat("keep_alive (",
                            absl::FormatDuration(options_.keep_alive), ")")
             : absl::StrCat("core_threads (", options_.core_threads, ")"),
         needed, per_second);
    // A pool whose core threads can expire rejects a keep_alive of zero, so the
    // advice replaces that too.
    if (core_expires || options_.keep_alive == absl::ZeroDuration()) {
      advice().keep_alive =
          std::max(4 * options_.keep_alive, absl::Seconds(60));
    }
    if (!core_expires) SetCore(needed);
    return true;
  }

  void CheckForIdleThreads() {
    const int used = load_.threads_used;
    if (std::min(load_.threads, options_.core_threads) < 2 * used + 4) return;
    Note(Problem::kIdleThreads,
         "core_threads (%d) is too large: only %d of %d threads had any work "
         "in %s, and %.1f were busy on average.",
         options_.core_threads, used, load_.threads, Time(load_.seconds),
         load_.busy);
    SetCore(used + used / 2 + 1);
  }

  // This check depends only on the options, so it runs even with no load.
  void CheckThatMaxCanBeReached() {
    const int reached = std::max(advice().core_threads, 1);
    if (advice().queue_capacity != kUnbounded || pool_.grows_before_full ||
        advice().max_threads <= reached) {
      return;
    }
    if (!diagnosis_.Has(Problem::kUnreachableMax)) {
      Note(Problem::kUnreachableMax,
           "max_threads (%d) has no effect: the pool grows beyond %d only once "
           "its queue fills, and that is unbounded.",
           options_.max_threads, reached);
    }
    advice().max_threads = reached;
  }

  // Returns how many threads to advise for a pool that has too few.
  int ThreadsWanted() const {
    const double threads = std::max(load_.threads, load_.threads_used);
    if (load_.limited_by_cpu()) return AsThreads(threads);
    double wanted = 0;
    if (!load_.all_threads_busy()) {
      // The load comes in bursts, whose waits shrink in proportion to the
      // number of threads.
      wanted = threads * std::clamp(1.5 * load_.wait / long_wait_, 1.5, 4.0);
    } else if (load_.arrivals > 1.1 * load_.throughput) {
      // Take the demand from Little's law, a margin for random variation, and
      // enough threads to clear the backlog in a second.
      const double demand = load_.arrivals * load_.service_time();
      wanted = demand + 2 * std::sqrt(demand) +
               std::min(load_.queued * load_.service_time(), demand);
    } else {
      // The pool is holding its submitters back, so the arrival rate
      // understates the demand.
      wanted = std::clamp(threads + load_.queued, 2 * threads, 16 * threads);
    }
    const int most = load_.ThreadsToFillCpus();
    return AsThreads(
        std::max(std::min({wanted, 32 * threads, 1.0 * most}), threads + 1));
  }

  double RateWith(int threads) const {
    return load_.throughput *
           std::min(threads / std::max(load_.running + load_.blocked, 1e-6),
                    load_.cpus / std::max(load_.running, 1e-6));
  }

  // Returns the capacity of a queue that empties in half of `long_wait_` at
  // `rate` tasks a second.
  int64_t CapacityFor(double rate) const {
    return static_cast<int64_t>(
        std::min<double>(rate * long_wait_ / 2, PoolOptions::kDefaultCapacity));
  }

  void ShortenQueue(double rate) {
    if (has_goal_) {
      SetCapacity(std::min(options_.queue_capacity, CapacityFor(rate)));
    }
  }

  void SetCapacity(int64_t capacity) {
    if (pool_.capacity_can_change) advice().queue_capacity = capacity;
  }

  // If core_threads equals max_threads, the advice keeps them equal.
  bool one_size() const {
    return options_.core_threads == options_.max_threads;
  }

  void SetMax(int max) {
    if (!pool_.threads_can_change) return;
    advice().max_threads = max;
    advice().core_threads =
        one_size() ? max : std::min(advice().core_threads, max);
  }

  void SetCore(int core) {
    if (one_size()) return SetMax(core);
    advice().core_threads = core;
  }

  template <class... Args>
  void Note(Problem problem, const absl::FormatSpec<Args...>& format,
            const Args&... args) {
    diagnosis_.findings.push_back({problem, absl::StrFormat(format, args...)});
  }

  PoolOptions& advice() { return diagnosis_.advice; }

  const PoolOptions& options_;
  const LoadSnapshot& pool_;
  const Load load_;
  const bool has_goal_;
  const double long_wait_;
  Diagnosis diagnosis_;
};

}  // namespace

absl::Status SizingGoal::Validate() const {
  if (queue_wait > absl::ZeroDuration()) return absl::OkStatus();
  return absl::InvalidArgumentError("the goal's queue_wait must be positive");
}

absl::StatusOr<Diagnosis> Diagnose(const PoolOptions& options,
                                   const LoadSnapshot& before,
                                   const LoadSnapshot& after, SizingGoal goal) {
  if (options.core_threads < 0 ||
      options.max_threads < std::max(options.core_threads, 1) ||
      options.queue_capacity < 0 || options.keep_alive < absl::ZeroDuration()) {
    return absl::InvalidArgumentError(
        "Diagnose needs the pool's options(), with no number left out");
  }
  if (after.time <= before.time ||
      after.work_by_thread.size() < before.work_by_thread.size()) {
    return absl::InvalidArgumentError(
        "Diagnose needs two snapshots of one pool, the earlier first");
  }
  if (absl::Status valid = goal.Validate(); !valid.ok()) return valid;
  return Diagnoser(options, before, after, goal).Examine();
}

}  // namespace drover
