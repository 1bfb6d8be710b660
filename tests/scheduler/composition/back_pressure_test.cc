// Back-pressure holds, and never deadlocks.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "drover/runtime/internal/os/process.h"
#include "tests/scheduler/composition/rig.h"
#include "tests/support/threads.h"

namespace drover::testing {
namespace {

constexpr int kRoom = 4;

// How many tasks a running task may put over its own pool's bound.
constexpr int kAllowance = 256;

// Produces many tasks on `from` for `to`, whose free workers are all at `gate`
// until the producer has had to wait. Returns the most that were outstanding.
int MeasureBacklog(const Executor& from, const Executor& to, Gate& gate) {
  constexpr int kTasks = 2'000;
  std::atomic<int> consumed = 0;
  std::atomic<int> producer_id = 0;
  Future<int> backlog = from.Submit([&] {
    int most = 0;
    producer_id = internal::ThisThreadId();
    for (int produced = 1; produced <= kTasks; ++produced) {
      EXPECT_OK(to.Execute([&] { ++consumed; }));
      most = std::max(most, produced - consumed);
    }
    return most;
  });
  AwaitTrue([&] {
    return backlog.IsReady() || (producer_id != 0 && IsAsleep(producer_id));
  });
  gate.Open();
  AwaitTrue([&] { return consumed == kTasks; });
  return backlog.Get().value();
}

TEST_P(EveryParallelPool, ProducerInsideThePoolIsHeldNearTheBound) {
  Gate gate;
  Rig rig(GetParam(), 2, {.queue_capacity = kRoom});
  Occupy(rig.executor, gate, 1);
  EXPECT_LE(MeasureBacklog(rig.executor, rig.executor, gate),
            2 * (kRoom + kAllowance));
}

TEST_P(EveryPool, ProducerInAnotherPoolIsHeldAtTheBound) {
  Gate gate;
  Rig rig(GetParam(), 1, {.queue_capacity = kRoom});
  FixedPool<> upstream(1);
  Occupy(rig.executor, gate, 1);
  EXPECT_LE(MeasureBacklog(upstream, rig.executor, gate), kRoom + 1);
}

TEST_P(EveryPool, WorkersThatAllProduceForTheirOwnPoolFinish) {
  constexpr int kTasks = 3 * kAllowance;
  for (const int threads : {1, 2}) {
    Gate gate;
    std::atomic<int> ran = 0;
    Rig rig(GetParam(), threads, {.queue_capacity = kRoom});
    for (int i = 0; i < rig.threads; ++i) {
      EXPECT_OK(rig.executor.Execute([&] {
        gate.Pass();
        for (int task = 0; task < kTasks; ++task) {
          EXPECT_OK(rig.executor.Execute([&] { ++ran; }));
        }
      }));
    }
    gate.AwaitArrivals(rig.threads);
    gate.Open();
    EXPECT_THAT(rig.Drain(), IsEmpty());
    EXPECT_EQ(ran, rig.threads * kTasks);
  }
}

TEST_P(EveryPool, PoolsThatFeedEachOtherFinish) {
  constexpr int kItems = 200;
  for (const int threads : {1, 2}) {
    for (const bool through_third : {false, true}) {
      std::atomic<int> done = 0;
      Rig first(GetParam(), threads, {.queue_capacity = 1});
      Rig second(GetParam(), threads, {.queue_capacity = 1});
      FixedPool<> third(threads, {.queue_capacity = 1});
      const auto finish = [&] {
        EXPECT_OK(first.executor.Execute([&] { ++done; }));
      };
      const auto middle = [&] {
        if (!through_third) return finish();
        EXPECT_OK(third.Execute(finish));
      };
      EXPECT_OK(first.executor.Execute([&] {
        for (int i = 0; i < kItems; ++i) {
          EXPECT_OK(second.executor.Execute(middle));
        }
      }));
      AwaitTrue([&] { return done == kItems; });
      EXPECT_THAT(second.Drain(), IsEmpty());
    }
  }
}

TEST_P(EveryPool, CycleThatIsClosedByAGetFinishes) {
  constexpr int kItems = 20;
  std::atomic<int> done = 0;
  Rig first(GetParam(), 1, {.queue_capacity = kItems});
  Rig second(GetParam(), 1, {.queue_capacity = 1});
  const auto call_back = [&] {
    EXPECT_OK(first.executor.Submit(Nothing).Get());
    ++done;
  };
  EXPECT_OK(first.executor.Execute([&] {
    for (int i = 0; i < kItems; ++i) {
      EXPECT_OK(second.executor.Execute(call_back));
    }
  }));
  AwaitTrue([&] { return done == kItems; });
}

TEST_P(EveryPool, TimerNeverWaitsForRoom) {
  Gate gate;
  std::atomic<int> attempts = 0;
  Rig rig(GetParam(), 1, {.queue_capacity = 1});
  ScheduledPool<> timers(2);
  Occupy(rig.executor, gate, 1);
  Fill(rig.executor);
  EXPECT_OK(
      timers.Schedule(kMoment, [&] { return rig.executor.Execute(Nothing); })
          .Get());
  Future<void> retried = Retry(timers, {.backoff = absl::Milliseconds(5)}, [&] {
    if (attempts == 0) {
      ++attempts;
      return MakeFailedFuture<void>(FailWithDisk());
    }
    // If the pause is over before it is awaited, this is the caller's thread.
    Future<void> attempt = timers.WorkerIndex().has_value()
                               ? rig.executor.Submit(Nothing)
                               : MakeReadyFuture();
    ++attempts;
    return attempt;
  });
  AwaitTrue([&] { return attempts == 2; });
  gate.Open();
  EXPECT_OK(retried.Get());
}

TEST_P(EverySite, DeadTasksGiveUpTheirRoom) {
  for (const Overload overload :
       {Overload::kBlock, Overload::kAbort, Overload::kDiscard,
        Overload::kDiscardOldest, Overload::kCallerRuns}) {
    SCOPED_TRACE(static_cast<int>(overload));
    Gate gate;
    Rig rig(GetParam(), 1, {.queue_capacity = 2}, overload);
    Occupy(rig.executor, gate, 1);
    Future<void> oldest = rig.executor.Submit(Nothing);
    for (int i = 0; i < 10; ++i) {
      EXPECT_TRUE(rig.executor.Submit(Nothing).Cancel());
    }
    Future<void> expired = rig.executor.Submit(Nothing, {.timeout = kMoment});
    SpinFor(2 * absl::ToInt64Nanoseconds(kMoment));
    Future<void> live = rig.executor.Submit(Nothing);
    EXPECT_FALSE(live.IsReady());
    gate.Open();
    EXPECT_OK(oldest.Get());
    EXPECT_OK(live.Get());
    EXPECT_EQ(CodeOf(expired.Get()), Code::kDeadlineExceeded);
  }
}

TEST_P(EveryPool, TaskThatDiesWakesABlockedSubmitter) {
  for (const bool cancel : {false, true}) {
    Gate gate;
    Rig rig(GetParam(), 1, {.queue_capacity = 1});
    Occupy(rig.executor, gate, 1);
    Future<void> doomed = rig.executor.Submit(
        Nothing, {.timeout = cancel ? kForever : absl::Milliseconds(5)});
    const auto submit = [&] {
      EXPECT_OK(rig.executor.Execute(Nothing));
      gate.Pass();
    };
    const std::jthread submitter =
        cancel ? RunUntilBlocked(submit) : std::jthread(submit);
    if (cancel) doomed.Cancel();
    gate.AwaitArrivals(2);
    gate.Open();
    EXPECT_EQ(CodeOf(doomed.Get()),
              cancel ? Code::kCancelled : Code::kDeadlineExceeded);
  }
}

TEST_P(EveryPool, BusyStrandDoesNotStarveAFullPool) {
  for (const Overload overload : {Overload::kBlock, Overload::kAbort}) {
    Gate gate;
    std::atomic<int> others = 0;
    std::function<void()> again;
    Rig rig(GetParam(), 1, {.queue_capacity = kRoom}, overload);
    const Strand strand(rig.executor);
    again = [&] {
      if (others == kRoom) return;
      EXPECT_OK(strand.Execute([&] { again(); }));
    };
    Occupy(strand, gate, 1);
    again();
    for (int i = 0; i < kRoom; ++i) {
      EXPECT_OK(rig.executor.Execute([&] { ++others; }));
    }
    gate.Open();
    EXPECT_THAT(rig.Drain(), IsEmpty());
    EXPECT_EQ(others, kRoom);
    EXPECT_EQ(rig.pool->Stats().rejected, 0);
  }
}

TEST(BackPressure, HoldsAProducerWhileAnotherWorkerIsStarting) {
  Gate starting;
  std::atomic<int> threads = 0;
  std::atomic<int> producer_thread = 0;
  std::atomic<int> submitted = 0;
  const auto on_start = [&] {
    if (++threads == 2) starting.Pass();
  };
  FixedPool<> pool(2, {.queue_capacity = 8, .thread = {.on_start = on_start}});
  Future<void> producer = pool.Submit([&] {
    EXPECT_OK(pool.Execute(Nothing));
    starting.AwaitArrivals(1);
    producer_thread = internal::ThisThreadId();
    for (; submitted < 2'000; ++submitted) EXPECT_OK(pool.Execute(Nothing));
  });
  AwaitTrue([&] { return submitted > 256; });
  // The producer sleeps only once it waits for room, or has finished.
  AwaitTrue([&] { return IsAsleep(producer_thread); });
  EXPECT_LT(submitted, 300);
  starting.Open();
  EXPECT_OK(producer.Get());
}

TEST(BackPressure, LetsAProducerGoOnIfAStartHookWaitsForIt) {
  Gate starting;
  std::atomic<int> threads = 0;
  Future<void> producer;
  const auto on_start = [&] {
    if (++threads != 2) return;
    starting.Pass();
    EXPECT_OK(producer.Get());
  };
  std::atomic<int> ran = 0;
  FixedPool<> pool(2, {.queue_capacity = 8, .thread = {.on_start = on_start}});
  producer = pool.Submit([&] {
    for (int i = 0; i < 2'000; ++i) EXPECT_OK(pool.Execute([&] { ++ran; }));
  });
  starting.AwaitArrivals(1);
  starting.Open();
  AwaitTrue([&] { return ran == 2'000; });
}

}  // namespace
}  // namespace drover::testing
