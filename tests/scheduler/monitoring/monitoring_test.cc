// What a pool says about itself, and its options as a flag.

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/scheduler/internal/monitor/sampler.h"
#include "drover/scheduler/internal/monitor/utf8.h"
#include "tests/support/executor_suite.h"

namespace drover::testing {
namespace {

using ::testing::Not;

TEST(Histogram, BucketsTileTheRangeAndGivePercentiles) {
  for (size_t bucket = 0; bucket + 1 < Histogram::kBuckets; ++bucket) {
    const int64_t bound =
        absl::ToInt64Nanoseconds(Histogram::UpperBound(bucket));
    ASSERT_EQ(Histogram::BucketOf(bound - 1), bucket);
    ASSERT_EQ(Histogram::BucketOf(bound), bucket + 1);
  }
  EXPECT_EQ(Histogram::BucketOf(internal::kNever), Histogram::kBuckets - 1);

  Histogram histogram;
  EXPECT_EQ(histogram.Percentile(0.5), absl::ZeroDuration());
  histogram.counts[Histogram::BucketOf(1'000)] = 98;
  const Histogram earlier = histogram;
  histogram.counts[Histogram::BucketOf(1'000'000)] = 2;
  EXPECT_NEAR(absl::ToDoubleMicroseconds(histogram.Percentile(0.98)), 1, 0.13);
  EXPECT_NEAR(absl::ToDoubleMilliseconds(histogram.Percentile(0.99)), 1, 0.13);
  EXPECT_EQ((histogram -= earlier).count(), 2);
}

EXECUTOR_TEST(StatsHaveThePeakDepthAndTheTimesOfTasks) {
  Gate gate;
  const auto pool = subject.MakeQueued(65'536);
  Occupy(*pool, gate, 1);
  for (int i = 0; i < 40; ++i) {
    ASSERT_OK(pool->Execute([] { SpinFor(200'000); }));
    SpinFor(200'000);
  }
  SpinFor(2'000'000);
  gate.Open();
  ASSERT_OK(pool->Submit(Nothing).Get());
  PoolStats stats = pool->Stats();
  EXPECT_THAT(stats.peak_queued, ::testing::AnyOf(40, 41));
  EXPECT_GT(stats.queue_wait.count(), 10);
  EXPECT_EQ(stats.run_time.count(), 42);
  EXPECT_GE(stats.run_time.Percentile(0.5), absl::Microseconds(170));
  EXPECT_GE(stats.queue_wait.Percentile(0.5), absl::Microseconds(1'700));
  AwaitTrue([&] { return pool->Stats().parks > 0; });

  // The samples of a long queue still stand for most of it.
  constexpr int kTasks = Reps(60'000);
  Gate second;
  Occupy(*pool, second, 1);
  for (int i = 0; i < kTasks; ++i) ASSERT_OK(pool->Execute(Nothing));
  second.Open();
  AwaitTrue([&] { return pool->Stats().completed == 43 + kTasks; });
  stats = pool->Stats();
  EXPECT_LE(stats.peak_queued, kTasks);
  EXPECT_GE(stats.peak_queued, kTasks * 98 / 100);
  EXPECT_GT(stats.queue_wait.count(), kTasks / 2);
  EXPECT_LT(stats.queue_wait.count(), kTasks * 3 / 2);
}

TEST(Stats, SamplesStandForTheWholeOfEachBurst) {
  constexpr int kBursts = 300;
  constexpr int kTasks = 120;
  internal::Sampler sampler;
  int64_t weight = 0;
  for (int burst = 0; burst < kBursts; ++burst) {
    for (int i = 0; i < kTasks; ++i) {
      Task task = Nothing;
      sampler.Consider(task);
      weight += sampler.Take(task).weight;
    }
    sampler.Restart();
  }
  EXPECT_NEAR(static_cast<double>(weight) / (kBursts * kTasks), 1, 0.15);
}

TEST(Stats, PeakDepthCountsTimersThatAreDue) {
  Gate gate;
  ScheduledPool<> pool(1);
  Occupy(pool, gate, 1);
  std::vector<Future<void>> timers(10);
  for (Future<void>& timer : timers)
    timer = pool.Schedule(absl::Microseconds(100), Nothing);
  SpinFor(200'000);
  gate.Open();
  for (Future<void>& timer : timers) EXPECT_OK(timer.Get());
  EXPECT_GE(pool.Stats().peak_queued, 9);
}

// Lets time pass, and expects the pool to show a wait of at least that long,
// which began no earlier than `start`.
void ExpectWaitShows(const Pool& pool, internal::Nanos start) {
  SpinFor(2'000'000);
  const absl::Duration wait = pool.Stats().oldest_wait;
  EXPECT_GE(wait, absl::Milliseconds(1));
  EXPECT_LE(wait, absl::Nanoseconds(internal::Now() - start));
}

EXECUTOR_TEST(OldestWaitGrowsWhileTheWorkerIsStuck) {
  Gate gate;
  const auto pool = subject.MakeQueued(10);
  Occupy(*pool, gate, 1);
  EXPECT_EQ(pool->Stats().oldest_wait, absl::ZeroDuration());
  const internal::Nanos start = internal::Now();
  Future<void> queued = pool->Submit(Nothing);
  ExpectWaitShows(*pool, start);
  const std::string series = "\ndrover_oldest_wait_seconds{pool=\"drover\"} ";
  const std::string page = PrometheusText({pool.get()});
  ASSERT_THAT(page, HasSubstr(series));
  EXPECT_GT(std::stod(page.substr(page.find(series) + series.size())), 0);
  gate.Open();
  EXPECT_OK(queued.Get());
  EXPECT_EQ(pool->Stats().oldest_wait, absl::ZeroDuration());
}

// After a burst, few tasks are timed. On a stealing pool, the last task waits
// in the worker's own queue.
EXECUTOR_TEST(OldestWaitShowsALoneTaskAfterABurst) {
  Gate gate;
  const auto pool = subject.MakeQueued(65'536);
  const internal::Nanos start = internal::Now();
  int left = 5'000;
  std::function<void()> chain = [&] {
    if (--left > 0) return pool->Execute(chain).IgnoreError();
    EXPECT_OK(pool->Execute(Nothing));
    gate.Pass();
  };
  ASSERT_OK(pool->Execute(chain));
  gate.AwaitArrivals(1);
  ExpectWaitShows(*pool, start);
  gate.Open();
  pool->Shutdown();
  EXPECT_OK(pool->AwaitTermination(kForever));
}

TEST(Stats, OldestWaitLeavesOutATaskThatItsWaiterRan) {
  FixedPool<> pool(1);
  const auto wait_after_get = [&] {
    EXPECT_OK(pool.Submit(Nothing).Get());
    return pool.Stats().oldest_wait;
  };
  EXPECT_EQ(pool.Submit(wait_after_get).Get().value(), absl::ZeroDuration());
}

TEST(Stats, OldestWaitCountsATimerOnlyOnceItIsDue) {
  Gate gate;
  ScheduledPool<> pool(1);
  Occupy(pool, gate, 1);
  const Future<void> distant = pool.Schedule(absl::Hours(1), Nothing);
  EXPECT_EQ(pool.Stats().oldest_wait, absl::ZeroDuration());
  const internal::Nanos start = internal::Now();
  const Future<void> due = pool.Schedule(absl::Microseconds(500), Nothing);
  ExpectWaitShows(pool, start);
  gate.Open();
}

TEST(OldestWaitEstimator, EachLookNarrowsTheNext) {
  internal::OldestWaitEstimator estimator;
  const auto wait_at = [&](internal::Nanos now, internal::Nanos oldest_sample,
                           int64_t steps) {
    return estimator.Estimate({.any_waiting = true,
                               .oldest_sample = oldest_sample,
                               .latest_sample = 10,
                               .steps = steps},
                              now);
  };
  EXPECT_EQ(wait_at(100, internal::kNever, 1), 90);
  // A new sample does not hide the task that is stuck in front of it.
  EXPECT_EQ(wait_at(200, 150, 1), 190);
  EXPECT_EQ(wait_at(300, 150, 2), 150);
  // A queue that moves is not blamed for the time before the previous look.
  EXPECT_EQ(wait_at(400, internal::kNever, 3), 100);
  // No task is older than a look that found none.
  EXPECT_EQ(estimator.Estimate({.steps = 3}, 500), 0);
  EXPECT_EQ(wait_at(600, 150, 3), 100);
}

TEST(Snapshot, ShowsTheOuterOfNestedTasks) {
  FixedPool<> pool(1);
  const auto look = [&] { return pool.Snapshot().at(0).name; };
  const auto outer = [&] { return pool.Submit(look, {.name = "inner"}).Get(); };
  EXPECT_EQ(pool.Submit(outer, {.name = "outer"}).Get().value(), "outer");
}

TEST(Snapshot, NeverShowsTheNameOfAnEarlierTask) {
  FixedPool<> pool(1);
  const auto look = [&] { return pool.Snapshot().at(0).name; };
  for (const char* name : {"a name too long to be kept inline", "a", "a", ""}) {
    EXPECT_EQ(pool.Submit(look, {.name = name}).Get().value(), name);
  }
  EXPECT_EQ(pool.Submit(look, {.name = "b"}).Get().value(), "b");
  EXPECT_EQ(pool.Submit(look).Get().value(), "");
}

TEST(Stats, CountStolenTasksAndBranches) {
  WorkStealingPool<> pool(2);
  EXPECT_OK(pool.Submit([&] {
                  EXPECT_TRUE(pool.Submit(Nothing).WaitFor(kForever));
                  Gate gate;
                  Join(gate.Passer(), [&] { gate.Open(); });
                })
                .Get());
  EXPECT_EQ(pool.Stats().steals, 2);
}

EXECUTOR_TEST(SnapshotNamesAStuckTaskItsThreadAndItsTime) {
  Gate gate;
  const auto pool = subject.Make(1);
  const int thread = pool->Submit(internal::ThisThreadId).Get().value();
  EXPECT_THAT(pool->Snapshot(), IsEmpty());
  ASSERT_OK(pool->Execute(gate.Passer(), {.name = "st\"uck\n"}));
  gate.AwaitArrivals(1);
  pool->Shutdown();
  EXPECT_THAT(MessageOf(pool->AwaitTermination(absl::Milliseconds(2))),
              ::testing::AllOf(HasSubstr(R"("st\"uck\n" for )"),
                               HasSubstr("(thread " + std::to_string(thread))));
  const RunningTask task = pool->Snapshot().at(0);
  EXPECT_EQ(task.name, "st\"uck\n");
  EXPECT_EQ(task.thread_id, thread);
  EXPECT_TRUE(task.exact);
  EXPECT_GE(task.running_for, absl::Milliseconds(2));
  gate.Open();
}

EXECUTOR_TEST(WatchdogTellsOfEachSlowTaskOnce) {
  constexpr absl::Duration kLimit = absl::Milliseconds(1);
  Log<RunningTask> slow;
  Gate first;
  Gate second;
  ManualExecutor timers;
  auto pool = subject.MakeQueued(2'000);
  Future<void> watch = WatchForSlowTasks(
      *pool, timers, kLimit, [&](const RunningTask& task) { slow.Add(task); });
  ASSERT_OK(pool->Execute(first.Passer(), {.name = "first"}));
  // Behind so many, the second is unlikely to be one that is timed.
  for (int i = 0; i < 1'000; ++i) ASSERT_OK(pool->Execute(Nothing));
  ASSERT_OK(pool->Execute(second.Passer()));
  for (Gate* gate : {&first, &second}) {
    gate->AwaitArrivals(1);
    for (int i = 0; i < 3; ++i) {
      timers.AdvanceBy(kLimit);
      SpinFor(1'100'000);
    }
    gate->Open();
  }
  pool.reset();
  timers.AdvanceBy(kLimit);
  EXPECT_TRUE(watch.IsReady());
  ASSERT_EQ(slow.items().size(), 2);
  EXPECT_EQ(slow.items()[0].name, "first");
  EXPECT_GT(slow.items()[1].running_for, kLimit);
}

TEST(Text, InvalidBytesAreReplaced) {
  EXPECT_EQ(internal::AsUtf8("aé€😀"), "aé€😀");
  for (const char* text : {"\x80", "\xC3", "\xC3(", "\xC0\x80", "\xED\xA0\x80",
                           "\xF4\x90\x80\x80", "\xFF"}) {
    EXPECT_THAT(internal::AsUtf8(text), ::testing::StartsWith("\uFFFD"));
  }
}

TEST(Prometheus, LabelsStayTextAndSeriesStayDistinct) {
  FixedPool<> first(1, {.name = "a\"\n\\é"});
  FixedPool<> second(2, {.name = "a\"\n\\é"});
  ASSERT_OK(first.Submit(Nothing).Get());
  const std::string text = PrometheusText({&first, &second});
  EXPECT_THAT(
      text,
      HasSubstr(
          R"(drover_tasks_total{pool="a\"\n\\é",outcome="completed"} 1)"));
  EXPECT_THAT(text, HasSubstr(R"(drover_max_threads{pool="a\"\n\\é#2"} 2)"));
  EXPECT_THAT(
      text,
      HasSubstr(
          R"(drover_run_time_seconds_bucket{pool="a\"\n\\é",le="+Inf"} 1)"));
}

EXECUTOR_TEST(TraceKeepsTheLatestTasksAsText) {
  const auto trace = std::make_shared<Trace>(2);
  {
    const auto pool =
        subject.Make(1, With::kDefaults, {.name = "p\n", .trace = trace});
    ASSERT_OK(pool->Execute(Nothing, {.name = "oldest"}));
    ASSERT_OK(pool->Execute(Nothing));
    ASSERT_OK(
        pool->Execute(Nothing, {.name = "\"é" + std::string(1'000, 'x')}));
  }
  const std::string json = trace->ToJson();
  EXPECT_THAT(json, Not(HasSubstr("oldest")));
  EXPECT_THAT(json, HasSubstr(R"("overwritten": 1)"));
  EXPECT_THAT(json, HasSubstr(R"("name": "task", "cat": "p\u000a")"));
  EXPECT_THAT(json, HasSubstr(R"("name": "\u0022éxxx)"));
  EXPECT_LT(json.size(), 600);
}

// The flag in its usual form, or the error.
std::string Reparse(const std::string& text) {
  PoolOptions options;
  std::string error;
  return AbslParseFlag(text, &options, &error) ? AbslUnparseFlag(options)
                                               : "error: " + error;
}

TEST(OptionsFlag, ForgivesSpacesAndCaseAndRoundTrips) {
  EXPECT_EQ(
      Reparse(" Keep_Alive = 30 S , CORE_THREADS=4,\tqueue_capacity= "
              "Unbounded, name = My Pool,"),
      "name=My Pool,core_threads=4,queue_capacity=unbounded,keep_alive=30s");
  EXPECT_EQ(Reparse(""), "");
  PoolOptions parsed;
  std::string error;
  ASSERT_TRUE(
      AbslParseFlag(AbslUnparseFlag({.name = " a,b=\"é\n "}), &parsed, &error));
  EXPECT_EQ(parsed.name, " a,b=\"é\n ");
}

TEST(OptionsFlag, ErrorNamesTheKey) {
  EXPECT_THAT(
      Reparse("core_treads=4"),
      HasSubstr(
          "unknown key \"core_treads\"; the keys are name, core_threads"));
  EXPECT_THAT(Reparse("max_threads"), HasSubstr("max_threads must be a count"));
  EXPECT_THAT(Reparse("max_timers=-1"),
              HasSubstr("max_timers must be a count or"));
  EXPECT_THAT(Reparse("keep_alive=30"),
              HasSubstr("keep_alive must be a duration"));
  EXPECT_THAT(Reparse("name=a,Name=b"), HasSubstr("name is given twice"));
  EXPECT_THAT(Reparse("core_threads=8,max_threads=4"),
              HasSubstr("max_threads (4) is below"));
}

}  // namespace
}  // namespace drover::testing
