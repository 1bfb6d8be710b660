// Delayed and periodic tasks, on both scheduled executors.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "drover/drover.h"
#include "drover/runtime/internal/os/clock.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

using internal::Nanos;
using internal::Now;

constexpr absl::Duration kTick = absl::Milliseconds(1);
constexpr Nanos kTickNanos = 1'000'000;
constexpr absl::Duration kLater = absl::Hours(1);

// With one thread either way, so that order can be observed.
class RealTimers : public ::testing::TestWithParam<bool> {
 protected:
  template <class... Policies>
  std::unique_ptr<TimerPool> Make(PoolOptions options = {}) {
    options.on_error = errors_.Handler();
    if (GetParam()) {
      return std::make_unique<SingleThreadScheduledExecutor<Policies...>>(
          options);
    }
    return std::make_unique<ScheduledPool<Policies...>>(1, options);
  }

  Errors errors_;
  Gate gate_;
  Log<int> ran_;
  std::unique_ptr<TimerPool> pool_ = Make();
};

INSTANTIATE_TEST_SUITE_P(Single, RealTimers, ::testing::Bool());

TEST_P(RealTimers, NeverStartEarly) {
  for (int i = 0; i < 20; ++i) {
    const Nanos start = Now();
    EXPECT_GE(pool_->Schedule(kTick, Now).Get().value() - start, kTickNanos);
  }
}

TEST_P(RealTimers, StartInDeadlineOrderWithPlainTasksAmongThem) {
  Occupy(*pool_, gate_, 1);
  pool_->Schedule(kNow, ran_.Adder(1));
  ASSERT_OK(pool_->Execute(ran_.Adder(2)));
  pool_->Schedule(-kForever, ran_.Adder(3));
  // Each deadline is known to lie between two readings of the clock.
  std::vector<std::pair<Nanos, Nanos>> windows;
  for (int i = 0; i < 40; ++i) {
    const int ticks = i * 17 % 40;
    const Nanos before = Now();
    pool_->Schedule(ticks * kTick, ran_.Adder(4 + i));
    windows.emplace_back(before + ticks * kTickNanos,
                         Now() + ticks * kTickNanos);
  }
  gate_.Open();
  pool_->Shutdown();
  ASSERT_OK(pool_->AwaitTermination(kForever));
  const std::vector<int> order = ran_.items();
  ASSERT_EQ(order.size(), 43);
  EXPECT_THAT(std::vector(order.begin(), order.begin() + 3),
              ElementsAre(1, 2, 3));
  for (size_t i = 4; i < order.size(); ++i) {
    EXPECT_LE(windows[static_cast<size_t>(order[i - 1] - 4)].first,
              windows[static_cast<size_t>(order[i] - 4)].second);
  }
}

TEST(ScheduledPool, PlainTaskFollowsManyBatchesOfDueTimers) {
  constexpr int kTimers = 2'000;
  Gate gate;
  int ran = 0;
  ScheduledPool<> pool(1);
  Occupy(pool, gate, 1);
  std::vector<Future<void>> timers(kTimers);
  for (Future<void>& timer : timers) {
    timer = pool.Schedule(absl::Microseconds(100), [&] { ++ran; });
  }
  SpinFor(200'000);
  Future<int> ran_before = pool.Submit([&] { return ran; });
  gate.Open();
  EXPECT_EQ(ran_before.Get().value(), kTimers);
}

TEST(ScheduledPool, WorkerRunsDueTimersBeforeItQueuesThemAll) {
  constexpr int kTimers = 5'000;
  Gate gate;
  ScheduledPool<> pool(1);
  Occupy(pool, gate, 1);
  std::vector<Future<void>> timers(kTimers);
  for (Future<void>& timer : timers) {
    timer = pool.Schedule(absl::Microseconds(100), Nothing);
  }
  SpinFor(200'000);
  gate.Open();
  AwaitTrue([&] { return pool.Stats().completed > kTimers; });
  EXPECT_LT(pool.Stats().peak_queued, kTimers / 5);
}

TEST_P(RealTimers, EarlierTimerWakesAWorkerThatWaitsForALaterOne) {
  const Future<void> later = pool_->Schedule(kLater, Nothing);
  for (int i = 0; i < 50; ++i) {
    ASSERT_OK(pool_->Schedule(absl::Microseconds(i * 5), Nothing).Get());
  }
  EXPECT_FALSE(later.IsReady());
}

TEST_P(RealTimers, HugeDurationsMeanNever) {
  const absl::Duration huge =
      absl::Seconds(std::numeric_limits<int64_t>::max());
  const Future<void> never[] = {
      pool_->Schedule(kForever, ran_.Adder(0)),
      pool_->Schedule(huge, ran_.Adder(0)),
      pool_->ScheduleAtFixedRate(kNow, huge, ran_.Adder(1)),
      pool_->ScheduleWithFixedDelay(kNow, kForever, ran_.Adder(2))};
  ASSERT_OK(pool_->Schedule(5 * kTick, ran_.Adder(3)).Get());
  EXPECT_THAT(ran_.items(), ElementsAre(1, 2, 3));
  for (const Future<void>& future : never) EXPECT_FALSE(future.IsReady());
}

TEST_P(RealTimers, PeriodMustBePositive) {
  EXPECT_EQ(CodeOf(pool_->ScheduleAtFixedRate(kNow, kNow, Nothing).Get()),
            Code::kInvalidArgument);
  pool_->ScheduleWithFixedDelay(kNow, -kTick, Nothing);
  EXPECT_THAT(errors_.items(), ElementsAre(HasSubstr("period (-1ms)")));
}

TEST_P(RealTimers, CancelledTimerLeavesAtOnce) {
  const auto shared = std::make_shared<int>();
  Future<void> timer = pool_->Schedule(kLater, [shared] {});
  EXPECT_EQ(pool_->Stats().timers, 1);
  EXPECT_EQ(pool_->Stats().queued, 1);
  pool_->Shutdown();
  EXPECT_THAT(MessageOf(pool_->AwaitTermination(kTick)),
              HasSubstr("1 not yet due"));
  EXPECT_TRUE(timer.Cancel());
  EXPECT_EQ(shared.use_count(), 1);
  EXPECT_EQ(pool_->Stats().queued, 0);
  EXPECT_EQ(pool_->Stats().cancelled, 1);
  EXPECT_OK(pool_->AwaitTermination(kForever));
}

TEST_P(RealTimers, DestructorCancelsWhatIsNotDueAndRunsWhatIs) {
  Future<void> later = pool_->Schedule(kLater, Nothing);
  Future<void> set_while_draining;
  TimerPool& pool = *pool_;
  Future<void> due = pool.Schedule(kNow, [&] {
    EXPECT_TRUE(later.WaitFor(kForever));
    set_while_draining = pool.Schedule(kLater, Nothing);
  });
  pool_.reset();
  EXPECT_EQ(CodeOf(later.Get()), Code::kCancelled);
  EXPECT_EQ(CodeOf(set_while_draining.Get()), Code::kCancelled);
  EXPECT_OK(due.Get());
  EXPECT_THAT(errors_.items(), IsEmpty());
}

TEST_P(RealTimers, ShutdownKeepsOneShotsAndStopsPeriodicOnes) {
  Future<void> once = pool_->Schedule(5 * kTick, Nothing);
  Future<void> idle = pool_->ScheduleAtFixedRate(kLater, kTick, Nothing);
  Future<void> busy = pool_->ScheduleAtFixedRate(kNow, kTick, gate_.Passer());
  gate_.AwaitArrivals(1);
  pool_->Shutdown();
  EXPECT_EQ(CodeOf(idle.Get()), Code::kCancelled);
  EXPECT_EQ(CodeOf(pool_->Schedule(kNow, Nothing).Get()),
            Code::kFailedPrecondition);
  gate_.Open();
  EXPECT_EQ(CodeOf(busy.Get()), Code::kCancelled);
  EXPECT_OK(once.Get());
  EXPECT_OK(pool_->AwaitTermination(kForever));
}

TEST_P(RealTimers, PeriodicTaskThatIsDueDoesNotStartAfterShutdown) {
  Occupy(*pool_, gate_, 1);
  Future<void> beat = pool_->ScheduleAtFixedRate(kNow, kTick, ran_.Adder(0));
  ASSERT_OK(pool_->Execute(ran_.Adder(1)));
  pool_->Shutdown();
  gate_.Open();
  EXPECT_OK(pool_->AwaitTermination(kForever));
  EXPECT_EQ(CodeOf(beat.Get()), Code::kCancelled);
  EXPECT_THAT(ran_.items(), ElementsAre(1));
  EXPECT_EQ(pool_->Stats().cancelled, 1);
}

TEST_P(RealTimers, ShutdownNowHandsBackOneShotsByDeadline) {
  Future<void> second = pool_->Schedule(2 * kLater, ran_.Adder(2));
  Future<void> first = pool_->Schedule(kLater, ran_.Adder(1));
  Future<void> beat = pool_->ScheduleAtFixedRate(kLater, kTick, ran_.Adder(0));
  std::vector<Task> tasks = pool_->ShutdownNow();
  EXPECT_OK(pool_->AwaitTermination(kForever));
  pool_.reset();
  for (Task& task : tasks) task();
  EXPECT_THAT(ran_.items(), ElementsAre(1, 2));
  EXPECT_OK(first.Get());
  EXPECT_EQ(CodeOf(beat.Get()), Code::kCancelled);
}

TEST_P(RealTimers, HeartbeatSurvivesAnErrorAndMayCancelItself) {
  int beats = 0;
  Future<void> beat;
  beat = pool_->ScheduleAtFixedRate(kNow, kTick, [&] {
    gate_.Pass();
    if (++beats == 2) throw std::runtime_error("missed");
    if (beats == 5) EXPECT_TRUE(beat.Cancel());
  });
  gate_.Open();
  EXPECT_EQ(CodeOf(beat.Get()), Code::kCancelled);
  EXPECT_EQ(beats, 5);
  EXPECT_THAT(errors_.items(), ElementsAre(HasSubstr("missed")));
}

TEST_P(RealTimers, FixedDelayCountsFromTheEndOfARun) {
  std::vector<Nanos> gaps;
  Nanos ended = 0;
  Future<void> beat = pool_->ScheduleWithFixedDelay(kNow, kTick, [&] {
    gaps.push_back(Now() - ended);
    SpinFor(kTickNanos / 2);
    if (gaps.size() == 5) gate_.Open();
    ended = Now();
  });
  gate_.Pass();
  EXPECT_TRUE(beat.Cancel());
  EXPECT_EQ(CodeOf(beat.Get()), Code::kCancelled);
  EXPECT_THAT(gaps, ::testing::Each(::testing::Ge(kTickNanos)));
}

TEST_P(RealTimers, FixedRateSkipsTheTicksThatItMissed) {
  std::vector<Nanos> starts;
  Nanos stall_ended = 0;
  Future<void> beat = pool_->ScheduleAtFixedRate(kNow, kTick, [&] {
    starts.push_back(Now());
    if (starts.size() == 1) {
      AwaitTrue([&] { return Now() >= starts[0] + 20 * kTickNanos; });
      stall_ended = Now();
    }
    if (starts.size() == 6) gate_.Open();
  });
  gate_.Pass();
  beat.Cancel();
  ASSERT_TRUE(beat.WaitFor(kForever));
  EXPECT_GE(starts[5] - stall_ended, 4 * kTickNanos);
}

TEST_P(RealTimers, CancelSaysWhetherItWonAgainstADueTimer) {
  for (int i = 0; i < Reps(4'000); ++i) {
    auto owner = std::make_unique<int>(0);
    Future<void> timer = pool_->Schedule(absl::Microseconds(i % 3),
                                         [&ran = *owner] { ran = 1; });
    for (int spin = i % 64; spin > 0; --spin) Now();
    const bool won = timer.Cancel();
    ASSERT_EQ(CodeOf(timer.Get()), won ? Code::kCancelled : Code::kOk);
    ASSERT_EQ(*owner, won ? 0 : 1);
  }
}

TEST_P(RealTimers, GetWaitsOutARunningBodyButNotFromInsideIt) {
  Future<void> beat;
  Gate assigned;
  beat =
      pool_->ScheduleAtFixedRate(kNow, kTick, [&](const std::stop_token& stop) {
        assigned.Pass();
        EXPECT_EQ(CodeOf(beat.Get()), Code::kFailedPrecondition);
        gate_.Pass();
        EXPECT_TRUE(stop.stop_requested());
        ran_.Add(1);
      });
  assigned.Open();
  gate_.AwaitArrivals(1);
  EXPECT_TRUE(beat.Cancel());
  EXPECT_FALSE(beat.WaitFor(kTick));
  gate_.Open();
  EXPECT_EQ(CodeOf(beat.Get()), Code::kCancelled);
  EXPECT_THAT(ran_.items(), ElementsAre(1));
}

TEST_P(RealTimers, RescheduleWakesWhoeverWaitsForTheOldTime) {
  Future<void> timer = pool_->Schedule(kLater, Nothing);
  EXPECT_FALSE(timer.WaitFor(kTick));
  const Timers::TimePoint start = pool_->Now();
  EXPECT_TRUE(pool_->Reschedule(timer, kTick));
  EXPECT_OK(timer.Get());
  EXPECT_GE(pool_->Now() - start, std::chrono::milliseconds(1));
  EXPECT_OK(pool_->ScheduleAt(absl::Now() + kTick, Nothing).Get());
}

TEST_P(RealTimers, PeriodicTaskOnAnotherExecutorDoesNotOverlapItself) {
  FixedPool<> workers(3);
  pool_ = Make<ExpireAll>({.keep_alive = absl::Microseconds(10)});
  int runs = 0;
  Future<void> beat =
      pool_->ScheduleAtFixedRate(kNow, absl::Microseconds(1),
                                 RunOn(workers,
                                       [&] {
                                         EXPECT_EQ(workers.Stats().active, 1);
                                         std::this_thread::yield();
                                         if (++runs == 200) gate_.Open();
                                       }),
                                 {.jitter = absl::Microseconds(50)});
  gate_.Pass();
  pool_.reset();
  EXPECT_EQ(CodeOf(beat.Get()), Code::kCancelled);
}

TEST_P(RealTimers, RejectionPolicyAppliesAtMaxTimers) {
  const auto fill = [&](TimerPool& pool) {
    pool.Schedule(2 * kLater, Nothing);
    return pool.Schedule(kLater, Nothing);
  };
  pool_ = Make<Abort>({.max_timers = 2});
  Future<void> first = fill(*pool_);
  EXPECT_THAT(MessageOf(pool_->Schedule(kNow, Nothing).Get()),
              HasSubstr("max_timers"));
  EXPECT_OK(pool_->Submit(Nothing).Get());

  pool_ = Make<DiscardOldest>({.max_timers = 2});
  first = fill(*pool_);
  EXPECT_OK(pool_->Schedule(kNow, Nothing).Get());
  EXPECT_EQ(CodeOf(first.Get()), Code::kResourceExhausted);

  pool_ = Make({.max_timers = 2});
  first = fill(*pool_);
  const std::jthread blocked =
      RunUntilBlocked([&] { EXPECT_OK(pool_->Schedule(kNow, Nothing).Get()); });
  EXPECT_TRUE(first.Cancel());
}

TEST_P(RealTimers, TimerThatHasRunMakesRoomForTheNext) {
  pool_ = Make<Abort>({.max_timers = 1});
  for (int i = 0; i < 100; ++i) ASSERT_OK(pool_->Schedule(kNow, Nothing).Get());

  std::atomic<int> ran = 0;
  pool_ = Make({.max_timers = 1});
  for (int i = 0; i < 1'000; ++i) pool_->Schedule(kNow, [&] { ++ran; });
  pool_.reset();
  EXPECT_EQ(ran, 1'000);
}

TEST_P(RealTimers, PoolIsFreedIfItsLastTimerEndsAroundShutdown) {
  for (int i = 0; i < 200; ++i) {
    std::atomic<bool> freed = false;
    pool_ = Make({.on_error = [capture = OnDestruction([&] { freed = true; })](
                                  const absl::Status& /*error*/) {}});
    Future<void> timer = pool_->Schedule(kNow, Nothing);
    if (i % 2 == 0) timer.WaitFor(kForever);
    pool_.reset();
    EXPECT_OK(timer.Get());
    EXPECT_TRUE(freed);
  }
}

TEST_P(RealTimers, LastThreadStaysForItsTimers) {
  pool_ = Make<ExpireAll>({.keep_alive = absl::Microseconds(20)});
  for (int i = 0; i < 100; ++i) {
    ASSERT_OK(pool_->Schedule(absl::Microseconds(i * 3), Nothing).Get());
  }
  Future<void> later = pool_->Schedule(kLater, Nothing);
  EXPECT_FALSE(later.WaitFor(5 * kTick));
  EXPECT_EQ(pool_->Stats().threads, 1);
  later.Cancel();
  AwaitTrue([&] { return pool_->Stats().threads == 0; });
}

TEST(ScheduledPool, WaitingWorkerRunsATimerWhenItIsDue) {
  ScheduledPool<> pool(1);
  EXPECT_OK(pool.Submit([&] {
                  const Nanos start = Now();
                  EXPECT_GE(pool.Schedule(kTick, Now).Get().value() - start,
                            kTickNanos);
                  int beats = 0;
                  Future<void> beat;
                  beat = pool.ScheduleAtFixedRate(kNow, kTick, [&] {
                    if (++beats == 3) beat.Cancel();
                  });
                  EXPECT_EQ(CodeOf(beat.Get()), Code::kCancelled);
                  EXPECT_EQ(beats, 3);
                })
                .Get());
}

TEST(ScheduledPool, SlowTimerDoesNotDelayTheOthers) {
  Gate gate;
  ScheduledPool<> pool(4);
  for (int i = 0; i < 4; ++i) pool.Schedule(i / 2 * kTick, gate.Passer());
  gate.AwaitArrivals(4);
  EXPECT_EQ(pool.Stats().active, 4);
  gate.Open();
}

TEST(ScheduledPool, DistantTimerKeepsOnlyOneThread) {
  ScheduledPool<ExpireAll> pool(4, {.keep_alive = 5 * kTick});
  const Future<void> later = pool.Schedule(kLater, Nothing);
  for (int round = 0; round < 5; ++round) {
    pool.PrestartAll();
    for (int i = 0; i < 4; ++i)
      ASSERT_OK(pool.Schedule(kTick / 4, Nothing).Get());
    AwaitTrue([&] { return pool.Stats().threads == 1; });
  }
}

TEST(ScheduledPool, RunsOfOnePeriodicTaskNeverOverlap) {
  std::atomic<bool> inside = false;
  int runs = 0;
  Gate enough;
  ScheduledPool<> pool(4);
  pool.PrestartAll();
  pool.ScheduleAtFixedRate(kNow, absl::Nanoseconds(1), [&] {
    EXPECT_FALSE(inside.exchange(true));
    std::this_thread::yield();
    if (++runs == 1'000) enough.Open();
    inside = false;
  });
  enough.Pass();
}

}  // namespace
}  // namespace drover::testing
