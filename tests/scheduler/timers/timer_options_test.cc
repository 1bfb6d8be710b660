// What timers can be told to do, and ManualExecutor, in virtual time.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <stop_token>
#include <vector>

#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

constexpr absl::Duration kPeriod = absl::Seconds(10);

class VirtualTimers : public VirtualTime {
 protected:
  // The starts in a minute of a task whose first run lasts 35 s.
  std::vector<int64_t> StartsAfterAStall(MissedTicks missed_ticks) {
    std::vector<int64_t> starts;
    Future<void> beat = executor_.ScheduleAtFixedRate(
        kNow, kPeriod,
        [&, origin = Seconds()] {
          starts.push_back(Seconds() - origin);
          return After(starts.size() == 1 ? 35 : 0, 0);
        },
        {.missed_ticks = missed_ticks});
    Advance(59);
    beat.Cancel();
    return starts;
  }

  Log<int> ran_;
};

TEST_F(VirtualTimers, MissedTicksAreSkippedDelayedOrMadeUp) {
  EXPECT_THAT(StartsAfterAStall(MissedTicks::kSkip), ElementsAre(0, 40, 50));
  EXPECT_THAT(StartsAfterAStall(MissedTicks::kDelay),
              ElementsAre(0, 35, 45, 55));
  EXPECT_THAT(StartsAfterAStall(MissedTicks::kBurst),
              ElementsAre(0, 35, 35, 35, 40, 50));
}

TEST_F(VirtualTimers, JitteredTaskStaysOnWholePeriodsForADay) {
  int runs = 0;
  std::set<absl::Duration> offsets;
  executor_.ScheduleAtFixedRate(
      kNow, kPeriod,
      [&] {
        offsets.insert(executor_.elapsed() - runs++ * kPeriod);
        return After(3, 0);
      },
      {.jitter = absl::Seconds(2)});
  Advance(86'399);
  EXPECT_EQ(runs, 8'640);
  EXPECT_GT(offsets.size(), 8'000);
  EXPECT_GE(*offsets.begin(), kNow);
  EXPECT_LE(*offsets.rbegin(), absl::Seconds(2));
}

TEST_F(VirtualTimers, FixedDelayCountsFromTheEndOfAReturnedFuture) {
  std::vector<int64_t> starts;
  executor_.ScheduleWithFixedDelay(kNow, kPeriod, [&] {
    starts.push_back(Seconds());
    return After(3, 0);
  });
  Advance(30);
  EXPECT_THAT(starts, ElementsAre(0, 13, 26));
}

TEST_F(VirtualTimers, ErrorIsReportedOrEndsTheSeries) {
  const auto fail = [&] { return After(1, Error("down")); };
  Future<void> going = executor_.ScheduleAtFixedRate(kNow, kPeriod, fail);
  Future<void> stopped = executor_.ScheduleAtFixedRate(
      kNow, kPeriod, fail, {.on_error = OnError::kStop});
  Advance(25);
  EXPECT_FALSE(going.IsReady());
  EXPECT_EQ(stopped.Get(), Error("down"));
  EXPECT_THAT(errors_.items(), ElementsAre("down", "down", "down"));
  EXPECT_THAT(MessageOf(executor_
                            .ScheduleAtFixedRate(kNow, kPeriod, Nothing,
                                                 {.jitter = -kPeriod})
                            .Get()),
              HasSubstr("jitter (-10s)"));
}

TEST_F(VirtualTimers, ScheduleAtTakesEitherClockAndKeepsTiesInOrder) {
  const Timers::TimePoint start = executor_.Now();
  Advance(5);
  executor_.ScheduleAt(absl::FromUnixSeconds(8), ran_.Adder(2));
  executor_.ScheduleAt(start + std::chrono::seconds(8), ran_.Adder(3));
  executor_.Schedule(absl::Seconds(3), ran_.Adder(4));
  executor_.ScheduleAt(Timers::TimePoint::min(), ran_.Adder(0));
  executor_.ScheduleAt(absl::InfinitePast(), ran_.Adder(1));
  executor_.ScheduleAt(absl::InfiniteFuture(), ran_.Adder(-1));
  executor_.ScheduleAt(Timers::TimePoint::max(), ran_.Adder(-1));
  EXPECT_EQ(executor_.AdvanceBy(absl::Seconds(3) - absl::Nanoseconds(1)), 2);
  EXPECT_EQ(executor_.AdvanceBy(kForever), 3);
  EXPECT_THAT(ran_.items(), ElementsAre(0, 1, 2, 3, 4));
}

TEST_F(VirtualTimers, RescheduleMovesOnlyAPendingTimer) {
  std::vector<int64_t> starts;
  const auto note = [&] { starts.push_back(Seconds()); };
  const Future<void> once = executor_.Schedule(kPeriod, note);
  const Future<void> beat =
      executor_.ScheduleAtFixedRate(kPeriod, kPeriod, note);
  Advance(5);
  EXPECT_TRUE(executor_.Reschedule(once, kPeriod));
  EXPECT_TRUE(executor_.Reschedule(beat, absl::Seconds(1)));
  EXPECT_FALSE(ManualExecutor().Reschedule(once, kNow));
  Advance(25);
  EXPECT_THAT(starts, ElementsAre(6, 15, 16, 26));
  EXPECT_FALSE(executor_.Reschedule(once, kNow));
  EXPECT_FALSE(executor_.Reschedule(executor_.Submit(Nothing), kNow));
  EXPECT_FALSE(executor_.Reschedule(Future<void>(), kNow));
}

TEST_F(VirtualTimers, TaskForAFullExecutorFailsWhateverItsPolicy) {
  Gate gate;
  FixedPool<CallerRuns> pool(1, {.queue_capacity = 0});
  const auto where = [&] { return pool.WorkerIndex().has_value(); };
  Future<bool> ran = executor_.Schedule(kNow, RunOn(pool, where));
  EXPECT_TRUE(ran.Get().value());

  Occupy(pool, gate, 1);
  Future<bool> refused = executor_.Schedule(kNow, RunOn(pool, where));
  Future<void> beat =
      executor_.ScheduleAtFixedRate(kNow, kPeriod, RunOn(pool, where));
  Advance(15);
  EXPECT_EQ(CodeOf(refused.Get()), Code::kResourceExhausted);
  EXPECT_THAT(errors_.items(),
              ElementsAre(HasSubstr("is full"), HasSubstr("is full")));
  EXPECT_TRUE(beat.Cancel());
  gate.Open();
}

TEST(RunOn, KeepsItsCallableWhenTheWrapperIsGone) {
  ManualExecutor first;
  ManualExecutor second;
  auto owned = std::make_shared<int>(7);
  const std::weak_ptr<int> alive = owned;
  int seen = 0;
  ASSERT_OK(first.Execute(
      RunOn(second, [&seen, owned = std::move(owned)](
                        const std::stop_token& /*stop*/) { seen = *owned; })));
  first.RunUntilIdle();
  ASSERT_FALSE(alive.expired());
  second.RunUntilIdle();
  EXPECT_EQ(seen, 7);
  EXPECT_TRUE(alive.expired());
}

// The order in which eight ready tasks run.
std::vector<int> Order(const ManualOptions& options) {
  Log<int> ran;
  ManualExecutor executor(options);
  for (int i = 0; i < 8; ++i) EXPECT_OK(executor.Execute(ran.Adder(i)));
  EXPECT_THAT(ran.items(), IsEmpty());
  EXPECT_EQ(executor.RunUntilIdle(), 8);
  return ran.items();
}

TEST(ManualExecutor, SeedShufflesReadyTasksReproducibly) {
  EXPECT_THAT(Order({}), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_EQ(Order({.seed = 1}), Order({.seed = 1}));
  EXPECT_NE(Order({.seed = 1}), Order({.seed = 2}));
  EXPECT_THAT(Order({.seed = 1}),
              ::testing::UnorderedElementsAreArray(Order({})));
}

TEST_F(VirtualTimers, CodeThatWaitsRunsUnchanged) {
  EXPECT_OK(executor_.Execute(ran_.Adder(0)));
  EXPECT_EQ(
      ParallelReduce(executor_, std::vector{1, 2, 3}, 0, std::plus<>()).value(),
      6);
  TaskGroup(executor_).Spawn(ran_.Adder(1));
  EXPECT_THAT(ran_.items(), ElementsAre(1));

  Future<int> waited = executor_.Submit([&] { return After(7, 1).Get(); });
  executor_.RunUntilIdle();
  EXPECT_EQ(waited.Get().value(), 1);
  EXPECT_EQ(Seconds(), 7);
}

TEST_F(VirtualTimers, AdvanceEndsAlthoughTasksKeepMovingTheClock) {
  executor_.ScheduleAtFixedRate(kNow, kPeriod,
                                [&] { return After(20, 0).Get(); },
                                {.missed_ticks = MissedTicks::kBurst});
  Advance(15);
  EXPECT_EQ(Seconds(), 20);
}

TEST(ManualExecutor, EndsAsAPoolDoes) {
  auto executor = std::make_unique<ManualExecutor>();
  const ScheduledExecutor handle = *executor;
  Future<void> later = handle.Schedule(kPeriod, Nothing);
  Future<void> ready = handle.Submit([&] { return handle.Submit(Nothing); });
  EXPECT_TRUE(handle.Submit(Nothing).Cancel());
  EXPECT_EQ(handle.Stats().queued, 3);
  executor.reset();
  EXPECT_OK(ready.Get());
  EXPECT_EQ(CodeOf(later.Get()), Code::kCancelled);
  EXPECT_EQ(CodeOf(handle.Execute(Nothing)), Code::kFailedPrecondition);
  EXPECT_EQ(CodeOf(handle.Schedule(kNow, Nothing).Get()),
            Code::kFailedPrecondition);
  const PoolStats stats = handle.Stats();
  EXPECT_EQ(stats.submitted, 6);
  EXPECT_EQ(stats.completed, 2);
  EXPECT_EQ(stats.cancelled, 2);
}

TEST(StealingPoolWithTimers, TimerFiresWhileEveryWorkerHasTasksOfItsOwn) {
  std::atomic<int> ticks = 0;
  std::function<void()> again;
  WorkStealingPool<WithTimers> pool(2);
  again = [&] {
    if (ticks < 3) EXPECT_OK(pool.Execute(again));
  };
  for (int i = 0; i < 4; ++i) again();
  const ScheduledExecutor handle = pool;
  handle.ScheduleAtFixedRate(kNow, absl::Milliseconds(5), [&] {
    auto [a, b] = Join([] { return 1; }, [] { return 0; });
    ticks += a + b;
  });
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_GE(ticks, 3);
}

}  // namespace
}  // namespace drover::testing
