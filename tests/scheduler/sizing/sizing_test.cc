// Starting points, Diagnose and the tuner: on a model of a machine in virtual
// time, and on real pools where the outcome does not depend on their speed.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "drover/runtime/internal/os/cpu_usage.h"
#include "drover/scheduler/internal/monitor/cpu_meter.h"
#include "drover/scheduler/internal/monitor/size_history.h"
#include "tests/support/executor_suite.h"

namespace drover::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::Ge;
using ::testing::Le;

PoolOptions Sized(int core, int max, int64_t capacity = 65'536) {
  return {.core_threads = core,
          .max_threads = max,
          .queue_capacity = capacity,
          .keep_alive = absl::Seconds(60)};
}

// A pool on four CPUs, with tasks as a fluid. Times are in seconds.
struct Model {
  LoadSnapshot Run(double seconds) {
    const double full_at = static_cast<double>(options.queue_capacity);
    const bool grown = queued + rate * seconds -
                           options.core_threads * seconds / (cpu + wait) >
                       full_at;
    const int threads = grown ? options.max_threads : options.core_threads;
    const double cpus = 4 - neighbours;
    const double most = std::min({threads / (cpu + wait), cpus / cpu, backend});
    const double offered =
        clients > 0 ? std::min(most, clients / (cpu + wait)) : rate;
    const double done = std::min(most, offered + queued / seconds);
    const double busy = done < most ? done * (cpu + wait) : threads;
    const double runnable = most == backend ? 0 : busy - done * (cpu + wait);
    queued = clients > 0 ? std::max(clients - threads, 0)
                         : queued + (offered - done) * seconds;
    const double refused = std::max(queued - full_at, 0.0);
    queued -= refused;

    PoolStats& stats = now.stats;
    const int64_t completed = stats.completed;
    stats.threads = threads;
    stats.queued = std::llround(queued);
    stats.submitted += std::llround(offered * seconds);
    stats.active = static_cast<int>(busy);
    finished += done * seconds;
    stats.completed = std::llround(finished / runs_per_job);
    now.resumptions = std::llround(finished) - stats.completed;
    if (done > capacity_to_fail) stats.failed += stats.completed - completed;
    stats.found_full += std::llround(refused / runs_per_job);
    now.time += absl::Seconds(seconds);
    now.busy_time += absl::Seconds(busy * seconds);
    now.cpu_time += absl::Seconds(done * cpu * seconds);
    if (now.has_cpu_wait) {
      now.cpu_wait += absl::Seconds(runnable * seconds);
      now.preemptions += runnable > 0.5 ? std::llround(1'000 * seconds) : 0;
    }
    now.process_cpu_time = now.cpu_time;
    now.idle_cpu_time += absl::Seconds((cpus - done * cpu) * seconds);
    now.work_by_thread.resize(512);
    for (size_t i = 0;
         static_cast<double>(i) < std::min<double>(threads, 1.5 * busy); ++i)
      ++now.work_by_thread[i];
    throughput = done;
    now.earlier_size = history->Add(now, options.max_threads);
    return now;
  }

  Diagnosis Examine(SizingGoal goal = {absl::Milliseconds(50)}) {
    const LoadSnapshot before = Run(1);
    return Diagnose(options, before, Run(2), goal).value();
  }

  // Whether the advice leaves nothing to find, once the backlog has gone.
  bool IsCuredBy(const Diagnosis& diagnosis) {
    options = diagnosis.advice;
    Run(30);
    return Examine().findings.empty();
  }

  // The best size after each of the tuner's periods.
  std::vector<int> TuneFor(double seconds, TunerOptions tuner = {}) {
    std::vector<int> sizes;
    for (int i = 0; i < 4 * seconds; ++i) {
      TunerStep step = Tune(tuner, state, options, Run(0.25)).value();
      EXPECT_FALSE(step.decision.reason.empty());
      state = step.state;
      last = step.decision;
      options.core_threads = options.max_threads = last.to;
      sizes.push_back(last.best);
    }
    return sizes;
  }

  PoolOptions options;
  double cpu = 0.0002;
  double wait = 0.008;
  double rate = 2'000;
  int clients = 0;                // If any, instead of a rate.
  double neighbours = 0;          // CPUs that they take.
  double backend = 1e9;           // The most tasks a second that it serves.
  double runs_per_job = 1;        // Above 1, the tasks are parts of coroutines.
  double capacity_to_fail = 1e9;  // At a higher rate of tasks, every job fails.

  double queued = 0;
  double finished = 0;
  double throughput = 0;
  std::shared_ptr<internal::SizeHistory> history =
      std::make_shared<internal::SizeHistory>();
  LoadSnapshot now = {.cpus = 4};
  TunerState state = {};
  TunerDecision last = {};
};

MATCHER_P2(FindsOnly, problem, text, "") {
  for (const Finding& finding : arg.findings)
    *result_listener << finding.text << " ";
  return arg.findings.size() == 1 && arg.Has(problem) &&
         arg.findings[0].text.find(text) != std::string::npos;
}

TEST(StartingPoints, AreValidBoundedAndFollowTheCpus) {
  const int n = AvailableCpus();
  std::vector<int> sizes;
  for (const PoolOptions& options :
       {PoolOptions::CpuBound(), PoolOptions::IoBound(),
        PoolOptions::IoBound(9), PoolOptions::LatencyFirst(),
        PoolOptions::ThroughputFirst()}) {
    EXPECT_OK(options.Validate());
    EXPECT_THAT(options.queue_capacity,
                AllOf(Ge(0), Le(PoolOptions::kMaxCapacity)));
    sizes.push_back(options.max_threads);
  }
  EXPECT_THAT(sizes, ElementsAre(n, 2 * n, 9 * n, 16 * n, n + 1));
  EXPECT_EQ(PoolOptions::LatencyFirst().queue_capacity, 0);
  for (const int bad : {0, -1, INT32_MAX}) {
    EXPECT_THAT(MessageOf(PoolOptions::IoBound(bad).Validate()),
                HasSubstr("_threads"));
  }
}

TEST(Diagnose, HealthyPoolHasNoFindingAndKeepsItsOptions) {
  const Diagnosis diagnosis = Model{Sized(24, 24)}.Examine();
  EXPECT_THAT(diagnosis.findings, IsEmpty());
  EXPECT_EQ(AbslUnparseFlag(diagnosis.advice), AbslUnparseFlag(Sized(24, 24)));
}

TEST(Diagnose, TooLittleDataIsSaidToBeThat) {
  EXPECT_THAT((Model{.options = Sized(64, 64), .rate = 3}.Examine()),
              FindsOnly(Problem::kTooLittleData, "12 submissions"));
}

TEST(Diagnose, MaxAndQueueTooSmall) {
  Model model = {Sized(2, 4, 2)};
  const Diagnosis diagnosis = model.Examine();
  EXPECT_THAT(diagnosis, FindsOnly(Problem::kOftenFull, "76% of submissions"));
  EXPECT_GT(diagnosis.advice.queue_capacity, 2);
  EXPECT_TRUE(model.IsCuredBy(diagnosis));
}

TEST(Diagnose, MaxTooSmallAndQueueTooLarge) {
  Model model = {Sized(4, 4)};
  const Diagnosis diagnosis = model.Examine();
  EXPECT_THAT(diagnosis,
              FindsOnly(Problem::kLongWaits, "tasks of 8.2 ms wait 9.3 s"));
  EXPECT_LT(diagnosis.advice.queue_capacity, 1'000);
  EXPECT_TRUE(model.IsCuredBy(diagnosis));
  EXPECT_EQ(Model{Sized(4, 4)}.Examine({}).advice.queue_capacity, 65'536);
}

TEST(Diagnose, MaxTooLarge) {
  const Diagnosis diagnosis =
      Model{.options = Sized(8, 200, 0), .cpu = 0.001, .wait = 0, .rate = 1e6}
          .Examine();
  EXPECT_THAT(diagnosis,
              FindsOnly(Problem::kTooManyThreads, "98% of their time"));
  EXPECT_EQ(diagnosis.advice.max_threads, 4);
}

TEST(Diagnose, CoreTooSmallOrExpiringTooSoon) {
  const auto churn = [](Model model) {
    const LoadSnapshot before = model.Run(1);
    model.now.stats.threads_started += 100;
    return Diagnose(model.options, before, model.Run(2)).value();
  };
  const Diagnosis small = churn({Sized(1, 64, 0)});
  EXPECT_THAT(
      small, FindsOnly(Problem::kThreadChurn, "core_threads (1) is too small"));
  EXPECT_EQ(small.advice.core_threads, 25);
  const Diagnosis expiring = churn({Sized(30, 64, 0)});
  EXPECT_THAT(expiring, FindsOnly(Problem::kThreadChurn, "keep_alive (1m)"));
  EXPECT_GT(expiring.advice.keep_alive, absl::Minutes(1));
}

TEST(Diagnose, CoreTooLarge) {
  Model model = {Sized(200, 300)};
  const Diagnosis diagnosis = model.Examine();
  EXPECT_THAT(diagnosis, FindsOnly(Problem::kIdleThreads, "only 25 of 200"));
  EXPECT_EQ(diagnosis.advice.max_threads, 300);
  EXPECT_TRUE(model.IsCuredBy(diagnosis));
}

TEST(Diagnose, MaxThatTheQueueNeverLetsThePoolReach) {
  for (const int64_t capacity : {int64_t{65'536}, kUnbounded}) {
    Model model = {Sized(4, 64, capacity)};
    const Diagnosis diagnosis = model.Examine({});
    EXPECT_THAT(diagnosis,
                FindsOnly(Problem::kUnreachableMax, "stays at 4 threads"));
    EXPECT_TRUE(model.IsCuredBy(diagnosis));
  }
  EXPECT_THAT(Model{Sized(24, 64, kUnbounded)}.Examine(),
              FindsOnly(Problem::kUnreachableMax, "has no effect"));
}

TEST(Diagnose, SaturatedCpusGetNoMoreThreads) {
  for (const double neighbours : {0, 3}) {
    Model model = {.options = Sized(4, 4),
                   .cpu = 0.003,
                   .wait = 0,
                   .neighbours = neighbours};
    const Diagnosis diagnosis = model.Examine();
    EXPECT_THAT(diagnosis, FindsOnly(Problem::kCpusSaturated,
                                     neighbours > 0 ? "other processes 3.0"
                                                    : "this pool uses 4.0"));
    EXPECT_EQ(diagnosis.advice.max_threads, 4);
    EXPECT_LE(static_cast<double>(diagnosis.advice.queue_capacity),
              model.throughput * 0.05);
  }
}

TEST(Diagnose, WithoutCpuWaitsTellsSaturationFromBlocking) {
  Model crowded = {
      .options = Sized(4, 4), .cpu = 0.003, .wait = 0, .neighbours = 3};
  crowded.now.has_cpu_wait = false;
  EXPECT_THAT(crowded.Examine(),
              FindsOnly(Problem::kCpusSaturated, "other processes 3.0"));
  EXPECT_THAT(crowded.TuneFor(5), Each(Le(4)));

  Model blocking = {Sized(4, 4)};
  blocking.now.has_cpu_wait = false;
  EXPECT_TRUE(blocking.IsCuredBy(blocking.Examine()));
  EXPECT_GT(blocking.options.max_threads, 16);
}

TEST(Diagnose, NamesABadArgument) {
  Model model = {Sized(4, 4)};
  const LoadSnapshot first = model.Run(1);
  const LoadSnapshot second = model.Run(1);
  EXPECT_THAT(MessageOf(Diagnose({}, first, second).status()),
              HasSubstr("options()"));
  EXPECT_THAT(MessageOf(Diagnose(model.options, second, first).status()),
              HasSubstr("earlier first"));
  EXPECT_THAT(
      MessageOf(Diagnose(model.options, first, second, {absl::ZeroDuration()})
                    .status()),
      HasSubstr("queue_wait"));
}

EXECUTOR_TEST(AdviceSuitsTheExecutorThatItIsAbout) {
  Gate gate;
  const auto pool = subject.MakeQueued(1, With::kAbort);
  Occupy(*pool, gate, 1);
  const LoadSnapshot before = pool->MeasureLoad().value();
  for (int i = 0; i < 100; ++i) pool->Execute(Nothing).IgnoreError();
  SpinFor(100'000'000);
  // Windows counts CPU time in ticks, and on a busy machine a thread that keeps
  // yielding may not have been charged one yet.
  AwaitTrue([start = internal::ProcessCpuTime()] {
    return internal::ProcessCpuTime() > start;
  });
  const LoadSnapshot after = pool->MeasureLoad().value();
  EXPECT_EQ(after.stats.found_full, 99);
  EXPECT_GE(after.busy_time - before.busy_time, absl::Milliseconds(100));
  EXPECT_GT(after.process_cpu_time, before.process_cpu_time);

  const Diagnosis diagnosis =
      Diagnose(pool->options(), before, after, {absl::Hours(1)}).value();
  EXPECT_FALSE(diagnosis.findings.empty());
  EXPECT_OK(pool->Reconfigure(diagnosis.advice));
  gate.Open();
}

TEST(MeasureLoad, KeepsWhatThreadsUsedAfterTheyHaveGone) {
  ThreadPool<RingQueue<Task>, GrowFirst> pool(
      {.core_threads = 0, .keep_alive = absl::Microseconds(1)});
  const LoadSnapshot before = pool.MeasureLoad().value();
  EXPECT_TRUE(before.grows_before_full);
  EXPECT_FALSE(before.capacity_can_change);
  EXPECT_OK(pool.Submit([] {
                  AwaitTrue([] {
                    return internal::UsageOfThread(internal::ProbeThisThread())
                               .value()
                               .running > 5'000'000;
                  });
                })
                .Get());
  pool.Shutdown();
  ASSERT_OK(pool.AwaitTermination(kForever));
  const LoadSnapshot after = pool.MeasureLoad().value();
  EXPECT_GT(after.cpu_time, absl::Milliseconds(5));
  EXPECT_GT(after.busy_time, absl::ZeroDuration());
  EXPECT_EQ(after.busy_time, pool.MeasureLoad().value().busy_time);
  EXPECT_EQ(after.stats.threads_started, 1);
  EXPECT_THAT(after.work_by_thread, ElementsAre(1));
}

TEST(CpuMeter, ThreadThatNeverSleptHasNotBlocked) {
  const auto cpu_wait = [](bool was_sleeping, int64_t sleeps) {
    internal::CpuMeter::Totals totals;
    using Counts = internal::SchedulerCounts;
    totals.Add({100, {0, Counts{.sleeps = 7, .sleeping = was_sleeping}}},
               {600, {10, Counts{.runnable = 90, .sleeps = 7 + sleeps}}});
    return totals.cpu_wait;
  };
  EXPECT_EQ(cpu_wait(false, 0), 490);
  EXPECT_EQ(cpu_wait(false, 1), 90);
  EXPECT_EQ(cpu_wait(true, 0), 90);
}

TEST(Diagnose, SaysWhenMoreThreadsDidNotHelp) {
  Model model = {.options = Sized(8, 8), .clients = 400, .backend = 500};
  const Diagnosis first = model.Examine({});
  ASSERT_GT(first.advice.max_threads, 16);
  for (model.options = first.advice; model.options.max_threads > 8;) {
    const Diagnosis second = model.Examine({});
    ASSERT_THAT(second, FindsOnly(Problem::kOtherBottleneck, "8 finish 500"));
    model.options = second.advice;
  }
  EXPECT_EQ(model.Examine({}).advice.max_threads, 8);
  model.Run(600);
  EXPECT_GT(model.Examine({}).advice.max_threads, 8);
}

TEST(Tune, FollowsALoadThatShifts) {
  Model model = {.options = Sized(4, 4), .cpu = 0.001, .clients = 400};
  for (int shift = 0; shift < 3; ++shift) {
    model.wait = 0.02;
    EXPECT_THAT(model.TuneFor(8).back(), AllOf(Ge(76), Le(168)));
    model.wait = 0;
    EXPECT_THAT(model.TuneFor(8).back(), AllOf(Ge(4), Le(8)));
  }
}

TEST(Tune, DoesNotJudgeASizeByTheTimeBeforeItWasSet) {
  Model model = {.options = Sized(64, 64), .clients = 1'000};
  int changes = 0;
  for (int i = 0; i < 20; ++i) {
    const TunerStep step =
        Tune({.ceiling = 64}, model.state, model.options, model.Run(0.25))
            .value();
    model.state = step.state;
    ASSERT_EQ(step.decision.best, 64);
    if (step.decision.to == step.decision.from) continue;
    ++changes;
    model.Run(10);  // The tuner's thread is kept from a CPU.
    model.options = Sized(step.decision.to, step.decision.to);
  }
  EXPECT_GT(changes, 1);
}

TEST(Tune, KeepsAWaitWithinTheGoal) {
  // Each of 37 clients waits 30 ms for one of 8 threads.
  Model lenient = {.options = Sized(8, 8), .clients = 37};
  EXPECT_THAT(lenient.TuneFor(30, {.goal = {absl::Milliseconds(50)}}), Each(8));

  const TunerOptions tuner = {.goal = {absl::Milliseconds(5)}};
  Model hasty = {.options = Sized(8, 8), .clients = 37};
  hasty.TuneFor(10, tuner);
  EXPECT_THAT(hasty.TuneFor(60, tuner), Each(AllOf(Ge(23), Le(46))));
}

TEST(Tune, DoesNotTakeTasksThatHaveBecomeLongerForQueueing) {
  Model model = {
      .options = Sized(4, 4), .cpu = 0.001, .wait = 0, .clients = 400};
  model.TuneFor(8);
  model.wait = 0.02;
  int greatest = 0;
  for (int period = 0; period < 32; ++period) {
    model.TuneFor(0.25);
    greatest = std::max(greatest, model.last.best);
    EXPECT_GE(5 * model.last.to, greatest) << model.last.ToString();
  }
  EXPECT_GE(greatest, 76);
}

// Each period has a burst of 80 tasks of 10 ms. The few that are sampled all
// start at once, unless the size is far too small.
TEST(SizeSearch, LeavesRoomForTheTasksOfABurstThatAreNotSampled) {
  const TunerOptions options = {.goal = {absl::Milliseconds(5)}};
  SizeSearch search;
  Usage usage;
  TunerDecision decision = {.to = 256};
  for (int period = 0; period < 200; ++period) {
    usage.time += options.period;
    usage.busy_time += 80 * absl::Milliseconds(10);
    usage.ended += 80;
    usage.peak = std::min(decision.to, 80);
    usage.run.counts[Histogram::BucketOf(10'000'000)] += 80;
    usage.run.sum = usage.busy_time;
    usage.wait.counts[Histogram::BucketOf(decision.to < 50 ? 10'000'000 : 0)] +=
        80;
    decision = search.Step(options, decision.to, usage);
    ASSERT_GE(decision.best, 80) << decision.ToString();
  }
  EXPECT_LT(decision.best, 120);
}

// Every three seconds, 40 tasks of 40 ms arrive at once.
TEST(SizeSearch, MeasuresWholeBurstsThatAreManyPeriodsApart) {
  const TunerOptions options = {.goal = {absl::Milliseconds(5)},
                                .period = absl::Milliseconds(120)};
  constexpr int64_t kTick = 40'000'000;
  SizeSearch search;
  Usage usage;
  TunerDecision decision = {.to = 2};
  for (int tick = 0; tick < 1'000; ++tick) {
    usage.time += absl::Nanoseconds(kTick);
    usage.ended += usage.running;
    usage.run.counts[Histogram::BucketOf(kTick)] += usage.running;
    usage.run.sum = usage.busy_time += usage.running * absl::Nanoseconds(kTick);
    if (tick % 75 == 0) usage.waiting += 40;
    usage.running = std::min(static_cast<int>(usage.waiting), decision.to);
    usage.waiting -= usage.running;
    usage.wait.counts[Histogram::BucketOf(tick % 75 * kTick)] += usage.running;
    usage.peak = std::max(usage.peak, usage.running);
    if (tick % 3 != 0) continue;
    decision = search.Step(options, decision.to, usage);
    usage.peak = usage.running;
  }
  EXPECT_THAT(decision.best, AllOf(Ge(40), Le(80)));
}

TEST(Tune, KeepsWithinTheFloorAndTheCeiling) {
  const TunerOptions tuner = {.floor = 6, .ceiling = 9};
  Model model = {Sized(0, 512)};
  EXPECT_THAT(model.TuneFor(7, tuner), Each(AllOf(Ge(6), Le(9))));
  EXPECT_THAT(model.last.ToString(),
              AllOf(HasSubstr("9 threads: "), HasSubstr("ceiling")));
  model = {.options = Sized(9, 9), .rate = 100};
  EXPECT_EQ(model.TuneFor(10, tuner).back(), 6);
}

TEST(Tune, KeepsIdleThreadsForBurstsThatRecur) {
  Model model = {.options = Sized(40, 40), .rate = 3'000};
  model.TuneFor(10);
  for (int burst = 0; burst < 5; ++burst) {
    model.rate = 100;
    EXPECT_THAT(model.TuneFor(40), Each(Ge(24)));
    model.rate = 3'000;
    model.TuneFor(1);
  }
  model.rate = 100;
  EXPECT_LT(model.TuneFor(80).back(), 6);
}

TEST(Tune, FindsThatABackendHasGrown) {
  Model model = {.options = Sized(64, 64), .clients = 400, .backend = 500};
  EXPECT_THAT(model.TuneFor(10).back(), AllOf(Ge(4), Le(8)));
  model.TuneFor(200);
  model.backend = 1e9;
  EXPECT_GT(model.TuneFor(10).back(), 140);
}

TEST(Tune, CountsTheWorkOfJobsThatNeverEnd) {
  for (const int start : {2, 200}) {
    Model model = {
        .options = Sized(start, start), .clients = 40, .runs_per_job = 1e9};
    EXPECT_THAT(model.TuneFor(10).back(), AllOf(Ge(36), Le(80)));
  }
}

TEST(Tune, GivesNoCreditForTheRunsOfJobsThatFail) {
  Model model = {.options = Sized(2, 2),
                 .clients = 400,
                 .runs_per_job = 10,
                 .capacity_to_fail = 2'000};
  EXPECT_THAT(model.TuneFor(10).back(), AllOf(Ge(12), Le(16)));
}

// A pool of jobs that never end, each of whose runs takes 10 ms.
class LastingJobs {
 public:
  // `add` may add other events to the statistics of each period.
  int TuneFrom(int size, const std::function<void(PoolStats&)>& add) {
    TunerDecision decision = {.to = size};
    for (int period = 0; period < 80; ++period) {
      const int busy = std::min(decision.to, kJobs);
      now_.time += absl::Milliseconds(250);
      now_.busy_time += busy * absl::Milliseconds(250);
      now_.resumptions += int64_t{25} * busy;
      now_.stats.threads = decision.to;
      now_.stats.active = busy;
      now_.stats.suspended = now_.queued_resumptions = kJobs - busy;
      add(now_.stats);
      TunerStep step =
          Tune({}, state_, Sized(decision.to, decision.to), now_).value();
      state_ = std::move(step.state);
      decision = step.decision;
    }
    return decision.best;
  }

  static constexpr int kJobs = 60;

 private:
  LoadSnapshot now_;
  TunerState state_;
};

TEST(Tune, SeesJobsThatWaitToGoOn) {
  EXPECT_THAT(LastingJobs().TuneFrom(4, [](PoolStats& /*stats*/) {}),
              AllOf(Ge(54), Le(120)));
}

TEST(Tune, DoesNotBlameLastingJobsForAnotherTaskThatFails) {
  const auto fail_one = [](PoolStats& stats) {
    ++stats.completed;
    ++stats.failed;
  };
  EXPECT_THAT(LastingJobs().TuneFrom(16, fail_one), AllOf(Ge(54), Le(120)));
}

TEST(Tune, WeighsARefusedJobByTheRunsThatItWouldHaveHad) {
  Model model = {.options = Sized(2, 2, /*capacity=*/0),
                 .rate = 4'000,
                 .runs_per_job = 200};
  EXPECT_THAT(model.TuneFor(20).back(), AllOf(Ge(30), Le(66)));
}

TEST(Tune, GrowsAPoolOfTasksThatTakeSeconds) {
  Model model = {.options = Sized(4, 4), .wait = 4, .clients = 100};
  EXPECT_THAT(model.TuneFor(400).back(), AllOf(Ge(90), Le(200)));
}

TEST(Tune, StartsAgainFromASizeThatSomebodyElseSets) {
  Model model = {.options = Sized(8, 8), .clients = 400, .backend = 500};
  model.TuneFor(20);
  model.options = Sized(100, 100);
  EXPECT_EQ(model.TuneFor(0.25).back(), 100);
  EXPECT_LE(model.TuneFor(10).back(), 8);
}

TEST(Diagnose, WaitBesideUnusedThreadsIsNoShortage) {
  Model model = {Sized(40, 40)};
  const LoadSnapshot before = model.Run(1);
  model.now.stats.queue_wait.counts[Histogram::BucketOf(200'000)] = 100;
  EXPECT_THAT(
      Diagnose(model.options, before, model.Run(1), {absl::Microseconds(100)})
          .value()
          .findings,
      IsEmpty());
}

TEST(AutoTuner, SaysIfItsTimersRefusedIt) {
  Errors errors;
  FixedPool<> pool({.on_error = errors.Handler()});
  ScheduledPool<> timers(1);
  timers.Shutdown();
  AutoTuner tuner(pool, timers);
  EXPECT_EQ(errors.items().size(), 1);
  EXPECT_THAT(MessageOf(tuner.Stop()), HasSubstr("shut down"));
  EXPECT_EQ(errors.items().size(), 1);
}

TEST(MeasureLoad, CountsResumptions) {
  FixedPool<> pool(1);
  Promise<void> promise;
  Future<void> job =
      pool.Submit([&]() -> Future<void> { co_await promise.GetFuture(); });
  AwaitTrue([&] { return pool.Stats().suspended == 1; });
  EXPECT_OK(pool.Submit(Nothing).Get());
  EXPECT_EQ(pool.MeasureLoad().value().resumptions, 0);
  pool.Pause();
  EXPECT_TRUE(promise.Set());
  EXPECT_OK(pool.Execute(Nothing));
  EXPECT_EQ(pool.MeasureLoad().value().queued_resumptions, 1);
  pool.Resume();
  EXPECT_OK(job.Get());
  EXPECT_EQ(pool.MeasureLoad().value().resumptions, 1);
}

TEST(AutoTuner, ResizesARealPoolAndSaysWhy) {
  ManualExecutor timers;
  auto pool = std::make_unique<CachedPool<>>();
  std::vector<TunerDecision> decisions;
  AutoTuner tuner(
      *pool, timers, {.floor = 3, .ceiling = 3},
      [&](const TunerDecision& decision) { decisions.push_back(decision); });
  timers.AdvanceBy(absl::Seconds(1));
  EXPECT_EQ(pool->options().core_threads, 3);
  ASSERT_EQ(decisions.size(), 5);
  EXPECT_THAT(decisions[0].ToString(), HasSubstr("512 -> 3 threads: "));
  EXPECT_THAT(decisions[2].reason, HasSubstr("too little"));
  pool.reset();
  timers.AdvanceBy(absl::Hours(1));
  EXPECT_EQ(decisions.size(), 5);
  EXPECT_OK(tuner.Stop());
}

TEST(AutoTuner, ReportsWhatItCannotDo) {
  Errors errors;
  ManualExecutor timers;
  SingleThreadExecutor<> single({.on_error = errors.Handler()});
  for (const auto& [options, text] :
       {std::pair{TunerOptions{.floor = 0}, "floor (0)"},
        {{.goal = {absl::ZeroDuration()}}, "queue_wait"},
        {{.period = absl::ZeroDuration()}, "period (0)"},
        {{}, "single-thread"}}) {
    AutoTuner tuner(single, timers, options);
    timers.AdvanceBy(absl::Seconds(5));
    EXPECT_THAT(MessageOf(tuner.Stop()), HasSubstr(text));
  }
  EXPECT_EQ(errors.items().size(), 4);
}

}  // namespace
}  // namespace drover::testing
