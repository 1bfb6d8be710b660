// On every executor: starting, idling and ending.

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <latch>
#include <limits>
#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "tests/support/executor_suite.h"

namespace drover::testing {
namespace {

// It makes 100,000 pools between the six executors.
EXECUTOR_TEST(DestructorAlwaysReturns) {
  for (int i = 0; i < Reps(100'000) / 6 + 1; ++i) {
    std::atomic<int> ran = 0;
    {
      const auto pool = subject.Make(i % 8 == 0 ? 2 : 1);
      for (int j = 0; j < i % 4; ++j) ASSERT_OK(pool->Execute([&] { ++ran; }));
    }
    ASSERT_EQ(ran, i % 4);
  }
}

EXECUTOR_TEST(FirstTaskNeedsNoNudgeOnOneBusyCpu) {
  std::jthread([&] {
    ASSERT_EQ(internal::SetAffinity({internal::GetAffinity()[0]}), 0);
    const std::jthread hog([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
    for (int i = 0; i < 30; ++i) {
      const auto pool = subject.Make(2);
      if (i % 2 == 0) pool->PrestartAll();
      ASSERT_OK(pool->Submit(Nothing).Get());
    }
  }).join();
}

void GrowTree(const Executor& executor, std::atomic<int>& nodes, int depth) {
  ++nodes;
  for (int i = 0; depth > 0 && i < 2; ++i) {
    EXPECT_OK(executor.Execute(
        [=, &nodes] { GrowTree(executor, nodes, depth - 1); }));
  }
}

EXECUTOR_TEST(DrainingFinishesATreeOfTasks) {
  std::atomic<int> nodes = 0;
  {
    const auto pool = subject.Make(3);
    const Executor handle = *pool;
    ASSERT_OK(pool->Execute([=, &nodes] { GrowTree(handle, nodes, 12); }));
  }
  EXPECT_EQ(nodes, (1 << 13) - 1);
}

EXECUTOR_TEST(ChildOfADrainingTaskGetsAThread) {
  if (subject.serial) GTEST_SKIP() << "needs two threads";
  const auto pool = subject.Make(2);
  EXPECT_TRUE(pool->Submit([&] {
                    pool->Shutdown();
                    return pool->Submit(Nothing).WaitFor(kForever);
                  })
                  .Get()
                  .value());
}

EXECUTOR_TEST(TasksRacingWithShutdownHaveOneOutcome) {
  for (int round = 0; round < Reps(400); ++round) {
    std::atomic<int64_t> accepted = 0;
    std::atomic<int64_t> ran = 0;
    const auto pool = subject.Make(2, With::kDefaults, {.queue_capacity = 16});
    std::array<std::jthread, 3> producers;
    for (std::jthread& producer : producers) {
      producer = std::jthread([&] {
        while (pool->Execute([&] { ++ran; }).ok()) ++accepted;
      });
    }
    AwaitTrue([&] { return accepted >= round % 50; });
    if (round % 3 != 0) pool->Shutdown();
    const auto returned = round % 3 != 1 ? std::ssize(pool->ShutdownNow()) : 0;
    producers = {};
    ASSERT_OK(pool->AwaitTermination(kForever));
    ASSERT_EQ(ran + returned, accepted);
    const PoolStats stats = pool->Stats();
    ASSERT_EQ(stats.completed, ran);
    ASSERT_EQ(stats.handed_back, returned);
    ASSERT_EQ(stats.rejected, 3);
    ASSERT_EQ(stats.submitted, accepted + 3);
  }
}

EXECUTOR_TEST(TaskMayHoldTheLastReferenceToItsPool) {
  for (int i = 0; i < Reps(400); ++i) {
    std::shared_ptr<Pool> owner = subject.MakeQueued(2);
    const Executor handle = *owner;
    Pool& pool = *owner;
    if (i % 2 == 0) EXPECT_OK(pool.Submit(Nothing).Get());
    Future<void> child;
    EXPECT_OK(pool.Submit([&, last = std::move(owner)]() mutable {
                    child = handle.Submit(Nothing);
                    last.reset();
                  })
                  .Get());
    EXPECT_OK(child.Get());
    AwaitTrue([&] { return handle.state() == PoolState::kTerminated; });
  }
}

EXECUTOR_TEST(PoolMayBeDestroyedAsSoonAsATaskHasRun) {
  for (int i = 0; i < Reps(400); ++i) {
    auto pool = subject.MakeQueued(2);
    EXPECT_OK(pool->Submit(Nothing).Get());
    Gate ran;
    const std::jthread submitter([&ran, &target = *pool] {
      EXPECT_OK(target.Execute([&] { ran.Open(); }));
    });
    ran.Pass();
    pool.reset();
  }
}

EXECUTOR_TEST(ProcessExitsWithAStaticPool) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&](bool from_task) {
    static const auto pool = subject.Make(2);
    pool->Submit([=] {
          if (from_task) std::exit(3);
        })
        .Get()
        .IgnoreError();
    std::exit(4);
  };
  EXPECT_EXIT(run(true), ::testing::ExitedWithCode(3), "");
  EXPECT_EXIT(run(false), ::testing::ExitedWithCode(4), "");
}

EXECUTOR_TEST(FutureMayBeDestroyedTheInstantItIsReady) {
  subject.AtEachSize([](Pool& pool, int /*threads*/) {
    for (int i = 0; i < Reps(4'000); ++i) {
      const Future<int> future = pool.Submit([i] { return i; });
      if (i % 2 == 0) ASSERT_TRUE(future.WaitFor(kForever));
      AwaitTrue([&] { return future.IsReady(); });
    }
  });
}

EXECUTOR_TEST(ShutdownLetsAcceptedWorkFinish) {
  Gate gate;
  const auto pool = subject.MakeQueued(1);
  Occupy(*pool, gate, 1);
  Future<void> queued = pool->Submit(Nothing);
  std::jthread blocked = RunUntilBlocked([&] {
    EXPECT_EQ(CodeOf(pool->Execute(Nothing)), Code::kFailedPrecondition);
  });
  pool->Shutdown();
  pool->Shutdown();
  blocked.join();
  EXPECT_EQ(pool->state(), PoolState::kShuttingDown);
  EXPECT_EQ(CodeOf(pool->Submit(Nothing).Get()), Code::kFailedPrecondition);
  EXPECT_EQ(CodeOf(pool->Reconfigure({})), Code::kFailedPrecondition);
  EXPECT_FALSE(pool->Prestart());
  gate.Open();
  EXPECT_OK(queued.Get());
  EXPECT_OK(pool->AwaitTermination(kForever));
  EXPECT_EQ(pool->state(), PoolState::kTerminated);
  EXPECT_EQ(pool->Stats().threads, 0);
  EXPECT_EQ(pool->Stats().peak_threads, 1);
}

EXECUTOR_TEST(ShutdownNowHandsBackWhatNeverStarted) {
  Errors errors;
  Log<int> ran;
  Gate gate;
  const auto pool =
      subject.MakeQueued(8, With::kDefaults, {.on_error = errors.Handler()});
  ASSERT_OK(pool->Execute([&](const std::stop_token& stop) {
    gate.Pass();
    EXPECT_TRUE(stop.stop_requested());
    EXPECT_EQ(CodeOf(pool->Execute(Nothing)), Code::kFailedPrecondition);
    return absl::CancelledError("as asked");
  }));
  gate.AwaitArrivals(1);
  ASSERT_OK(pool->Execute(ran.Adder(1)));
  Future<void> run_by_hand = pool->Submit(ran.Adder(2));
  EXPECT_TRUE(pool->Submit(Nothing).Cancel());
  Future<bool> moved = pool->Submit(
      [](const std::stop_token& stop) { return stop.stop_requested(); });
  Future<void> dropped = pool->Submit(ran.Adder(4));

  std::vector<Task> tasks = pool->ShutdownNow();
  ASSERT_EQ(tasks.size(), 4);
  EXPECT_THAT(pool->ShutdownNow(), IsEmpty());
  EXPECT_EQ(pool->state(), PoolState::kShuttingDown);
  EXPECT_FALSE(run_by_hand.IsReady());
  tasks[0]();
  tasks[1]();
  EXPECT_OK(FixedPool<>(1).Execute(std::move(tasks[2])));
  tasks.clear();
  EXPECT_THAT(ran.items(), ElementsAre(1, 2));
  EXPECT_OK(run_by_hand.Get());
  EXPECT_FALSE(moved.Get().value());
  EXPECT_EQ(CodeOf(dropped.Get()), Code::kCancelled);

  gate.Open();
  EXPECT_OK(pool->AwaitTermination(kForever));
  EXPECT_EQ(pool->Stats().handed_back, 4);
  EXPECT_EQ(pool->Stats().cancelled, 1);
  EXPECT_THAT(errors.items(), IsEmpty());
}

EXECUTOR_TEST(ShutdownNowReachesAWorkersOwnSubmissionsAndToken) {
  const auto pool = subject.MakeQueued(8);
  EXPECT_OK(pool->Submit([&](const std::stop_token& stop) {
                  for (int i = 0; i < 3; ++i) EXPECT_OK(pool->Execute(Nothing));
                  EXPECT_EQ(pool->Stats().queued, 3);
                  EXPECT_EQ(pool->ShutdownNow().size(), 3);
                  EXPECT_EQ(pool->Stats().queued, 0);
                  EXPECT_TRUE(stop.stop_requested());
                })
                .Get());
}

EXECUTOR_TEST(UnusedPoolIsTerminatedWhenShutdownReturns) {
  const auto pool = subject.Make(2);
  pool->Shutdown();
  EXPECT_EQ(pool->state(), PoolState::kTerminated);
  EXPECT_OK(pool->AwaitTermination(-kForever));
}

EXECUTOR_TEST(AwaitTerminationSaysWhatIsLeft) {
  Gate gate;
  const auto pool = subject.MakeQueued(2);
  EXPECT_EQ(
      pool->Submit([&] { return CodeOf(pool->AwaitTermination(kForever)); })
          .Get()
          .value(),
      Code::kFailedPrecondition);
  Occupy(*pool, gate, 1);
  ASSERT_OK(pool->Execute(Nothing));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_THAT(MessageOf(pool->AwaitTermination(absl::Milliseconds(5))),
              HasSubstr("was not shut down"));
  EXPECT_GE(std::chrono::steady_clock::now() - start,
            std::chrono::milliseconds(5));
  EXPECT_EQ(pool->state(), PoolState::kRunning);
  pool->Shutdown();
  for (const absl::Duration timeout :
       {absl::ZeroDuration(), -kForever,
        absl::Seconds(std::numeric_limits<int64_t>::min())}) {
    const absl::Status status = pool->AwaitTermination(timeout);
    EXPECT_EQ(CodeOf(status), Code::kDeadlineExceeded);
    EXPECT_THAT(MessageOf(status), HasSubstr("1 running and 1 waiting"));
  }
  gate.Open();
}

EXECUTOR_TEST(HandleOutlivesItsPool) {
  const Executor handle = *subject.Make(1);
  EXPECT_EQ(handle.state(), PoolState::kTerminated);
  EXPECT_EQ(CodeOf(handle.Execute(Nothing)), Code::kFailedPrecondition);
  EXPECT_EQ(CodeOf(handle.Submit(Nothing).Get()), Code::kFailedPrecondition);
}

// Time has to pass to show that nothing happens in it.
EXECUTOR_TEST(IdleWorkersNeverWake) {
  internal::EventCount event;
  std::atomic<int> stage = 0;
  Log<int> workers;
  const auto pool = subject.Make(
      3, With::kDefaults,
      {.core_threads = subject.Threads(3),
       .keep_alive = absl::Milliseconds(1),
       .thread = {.on_start = [&] { workers.Add(internal::ThisThreadId()); }}});
  const int threads = pool->PrestartAll();
  AwaitTrue([&] { return std::ssize(workers.items()) == threads; });
  const auto count_sleeps = [&] {
    int64_t sleeps = 0;
    for (const int id : workers.items()) {
      AwaitTrue([&] { return IsAsleep(id); });
      sleeps += CountSleeps(id);
    }
    return sleeps;
  };
  for (const bool with_sleeping_task : {false, true}) {
    if (with_sleeping_task) {
      EXPECT_OK(pool->Execute([&] {
        ++stage;
        event.Await([&] { return stage == 2; }, internal::kNever);
      }));
      AwaitTrue([&] { return stage == 1; });
    }
    // A thread may first be seen asleep on a lock, on its way to idleness. One
    // that woke periodically would never let this loop end.
    for (int64_t before = -1; before != count_sleeps();) {
      before = count_sleeps();
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
  EXPECT_EQ(pool->Stats().threads, threads);
  ++stage;
  event.NotifyAll();
}

EXECUTOR_TEST(ShrinksToNothingAndRevives) {
  const auto pool =
      subject.Make(3, With::kExpireAll, {.keep_alive = absl::Microseconds(50)});
  for (int i = 0; i < Reps(400); ++i) {
    ASSERT_OK(pool->Submit([&] { return pool->Execute(Nothing); }).Get());
    if (i % 4 == 0) AwaitTrue([&] { return pool->Stats().threads == 0; });
  }
}

EXECUTOR_TEST(HooksRunOnEveryWorkerBeforeTermination) {
  std::atomic<int> starts = 0;
  std::atomic<int> exits = 0;
  Gate gate;
  const auto pool = subject.Make(
      3, With::kDefaults,
      {.thread = {.on_start = [&] { ++starts; }, .on_exit = [&] { ++exits; }}});
  Occupy(*pool, gate, subject.Threads(3));
  EXPECT_EQ(starts, subject.Threads(3));
  EXPECT_EQ(exits, 0);
  gate.Open();
  pool->Shutdown();
  ASSERT_OK(pool->AwaitTermination(kForever));
  EXPECT_EQ(exits, subject.Threads(3));
}

}  // namespace
}  // namespace drover::testing
