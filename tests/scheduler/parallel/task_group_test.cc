// TaskGroup, on every executor and at 1, 2, 3 and 16 workers.

#include <atomic>
#include <functional>
#include <latch>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <vector>

#include "drover/runtime/internal/os/process.h"
#include "tests/support/executor_suite.h"

namespace drover::testing {
namespace {

int Fib(const Executor& executor, int n) {
  if (n < 2) return n;
  int a = 0;
  int b = 0;
  TaskGroup group(executor);
  group.Spawn([&] { a = Fib(executor, n - 1); });
  group.Spawn([&] { b = Fib(executor, n - 2); });
  EXPECT_OK(group.Wait());
  return a + b;
}

EXECUTOR_TEST(GroupsNestDeeperThanThereAreThreads) {
  subject.AtEachSize([](Pool& pool, int /*threads*/) {
    EXPECT_EQ(Fib(pool, kSanitized ? 11 : 15), kSanitized ? 89 : 610);
  });
}

EXECUTOR_TEST(GroupWaiterRunsNothingUnrelated) {
  subject.AtEachSize([](Pool& pool, int /*threads*/) {
    static thread_local bool waiting = false;
    std::mutex mutex;
    TaskGroup siblings(pool);
    for (int i = 0; i < 20; ++i) {
      siblings.Spawn([&] {
        ASSERT_FALSE(waiting);
        const std::lock_guard lock(mutex);
        waiting = true;
        siblings.Spawn([] { EXPECT_FALSE(waiting); });
        EXPECT_EQ(Fib(pool, 6), 8);
        waiting = false;
      });
    }
    EXPECT_OK(siblings.Wait());
  });
}

EXECUTOR_TEST(GroupTasksThatWaitForEachOtherAllStart) {
  subject.AtEachSize([](Pool& pool, int threads) {
    std::latch all_in(threads);
    EXPECT_OK(pool.Submit([&] {
                    TaskGroup group(pool);
                    for (int i = 0; i < threads; ++i) {
                      group.Spawn([&] { all_in.arrive_and_wait(); });
                    }
                    return group.Wait();
                  })
                  .Get());
  });
}

EXECUTOR_TEST(SleepingGroupWaiterWakesToRunADescendant) {
  if (subject.serial) GTEST_SKIP() << "needs two threads";
  const auto pool = subject.Make(2);
  EXPECT_OK(pool->Submit([&] {
                  const int waiter = internal::ThisThreadId();
                  std::atomic<bool> waiting = false;
                  Gate started;
                  TaskGroup outer(*pool);
                  outer.Spawn([&] {
                    started.Open();
                    AwaitTrue([&] { return waiting && IsAsleep(waiter); });
                    Gate helped;
                    TaskGroup inner(*pool);
                    inner.Spawn([&] { helped.Open(); });
                    helped.Pass();
                  });
                  started.Pass();
                  waiting = true;
                  return outer.Wait();
                })
                .Get());
}

EXECUTOR_TEST(GroupMayBeDestroyedTheInstantItsWaitEnds) {
  subject.AtEachSize([](Pool& pool, int /*threads*/) {
    for (int i = 0; i < Reps(600); ++i) {
      auto borrowed = std::make_unique<int>(0);
      auto group = std::make_unique<TaskGroup>(pool);
      group->Spawn([&, &same = *group] { same.Spawn([&] { ++*borrowed; }); });
      if (i % 2 == 0) ASSERT_OK(group->Wait());
      group.reset();
      ASSERT_EQ(*borrowed, 1);
    }
  });
}

EXECUTOR_TEST(FirstErrorCancelsTheRestOfAGroup) {
  Errors errors;
  Gate gate;
  const auto pool =
      subject.MakeQueued(8, With::kDefaults, {.on_error = errors.Handler()});
  TaskGroup group(*pool);
  group.Spawn([&] {
    gate.Pass();
    throw std::range_error("first");
  });
  group.Spawn([] { ADD_FAILURE(); });
  gate.Open();
  AwaitTrue([&] { return group.cancelled(); });
  group.Spawn([] { ADD_FAILURE(); });
  EXPECT_THROW(std::rethrow_exception(ExceptionOf(group.Wait())),
               std::range_error);

  bool reused = false;
  group.Spawn([&] { reused = true; });
  EXPECT_OK(group.Wait());
  EXPECT_TRUE(reused);
  EXPECT_THAT(errors.items(), IsEmpty());
}

EXECUTOR_TEST(GroupErrorsThatNobodyReadsGoToTheHandler) {
  if (subject.serial) GTEST_SKIP() << "needs two threads";
  Errors errors;
  const auto pool =
      subject.Make(2, With::kDefaults, {.on_error = errors.Handler()});
  {
    Gate started;
    TaskGroup group(*pool);
    group.Spawn([&](const std::stop_token& stop) {
      started.Open();
      AwaitTrue([&] { return stop.stop_requested(); });
      return absl::InternalError("later");
    });
    started.Pass();
    group.Spawn([] { return absl::InternalError("first"); });
  }
  EXPECT_THAT(errors.items(), ElementsAre("later", "first"));
}

EXECUTOR_TEST(GroupCanCollectEveryError) {
  subject.AtEachSize([](Pool& pool, int /*threads*/) {
    std::atomic<int> ran = 0;
    TaskGroup group(pool, {.collect_errors = true});
    for (int i = 0; i < 30; ++i) {
      group.Spawn([&] {
        return ++ran % 3 == 0 ? absl::DataLossError("") : absl::OkStatus();
      });
    }
    EXPECT_EQ(group.WaitForAllErrors(),
              std::vector(10, absl::DataLossError("")));
    EXPECT_EQ(ran, 30);
  });
}

EXECUTOR_TEST(StopTokenCancelsAGroup) {
  const auto pool = subject.MakeQueued(8);
  Gate gate;
  std::stop_source source;
  TaskGroup group(*pool, {.max_in_flight = 2, .stop = source.get_token()});
  group.Spawn([&](const std::stop_token& stop) {
    for (int i = 0; i < 5; ++i) group.Spawn([] { ADD_FAILURE(); });
    gate.Pass();
    EXPECT_TRUE(stop.stop_requested());
    EXPECT_EQ(CodeOf(group.Wait()), Code::kFailedPrecondition);
  });
  gate.AwaitArrivals(1);
  source.request_stop();
  gate.Open();
  EXPECT_EQ(CodeOf(group.Wait()), Code::kCancelled);
  group.Spawn([] { ADD_FAILURE(); });
  EXPECT_EQ(CodeOf(group.Wait()), Code::kCancelled);
}

EXECUTOR_TEST(GroupTaskThatIsRefusedOrDroppedIsAnError) {
  Gate gate;
  const auto pool = subject.MakeQueued(1, With::kDiscard);
  Occupy(*pool, gate, 1);
  TaskGroup dropped(*pool);
  dropped.Spawn(Nothing);
  TaskGroup discarded(*pool);
  discarded.Spawn(Nothing);
  EXPECT_EQ(CodeOf(discarded.Wait()), Code::kResourceExhausted);
  pool->ShutdownNow();
  EXPECT_EQ(CodeOf(dropped.Wait()), Code::kCancelled);
  gate.Open();
}

EXECUTOR_TEST(GroupLimitHoldsAndCannotDeadlock) {
  subject.AtEachSize([](Pool& pool, int /*threads*/) {
    for (const int limit : {1, 2, 5}) {
      std::atomic<int> running = 0;
      std::atomic<int> ran = 0;
      const auto run = [&] {
        TaskGroup group(pool, {.max_in_flight = limit});
        std::function<void(int)> spawn = [&](int depth) {
          group.Spawn([&, depth] {
            EXPECT_LE(++running, limit);
            for (int i = 0; depth > 0 && i < 2; ++i) spawn(depth - 1);
            ++ran;
            --running;
          });
        };
        for (int i = 0; i < 8; ++i) spawn(3);
        return group.Wait();
      };
      EXPECT_OK(run());
      EXPECT_OK(pool.Submit(run).Get());
      EXPECT_EQ(ran, 2 * 8 * 15);
    }
  });
}

EXECUTOR_TEST(GroupLimitHoldsItsMakerBack) {
  const auto pool = subject.MakeQueued(100);
  const auto run = [&] {
    std::atomic<int> finished = 0;
    TaskGroup group(*pool, {.max_in_flight = 3});
    for (int spawned = 1; spawned <= 200; ++spawned) {
      group.Spawn([&] { ++finished; });
      EXPECT_LE(spawned - finished, 3);
    }
  };
  run();
  EXPECT_OK(pool->Submit(run).Get());
}

EXECUTOR_TEST(GroupTasksValueIsGoneWhenItsWaitEnds) {
  const auto pool = subject.MakeQueued(8);
  EXPECT_OK(pool->Submit([&] {
                  const auto lent = std::make_shared<int>();
                  TaskGroup(*pool).Spawn([&] { return std::shared_ptr(lent); });
                  EXPECT_EQ(lent.use_count(), 1);
                })
                .Get());
}

// Runs `on_thief` as a task of `group`, on another worker than the caller.
void SpawnOnThief(TaskGroup& group, const std::function<void()>& on_thief) {
  std::atomic<bool> spawned = false;
  group.Spawn([&] {
    on_thief();
    spawned = true;
  });
  AwaitTrue([&] { return spawned.load(); });
}

TEST(TaskGroup, WaiterRunsWhatABlockedThiefHasSpawned) {
  WorkStealingPool<> pool(2);
  const auto make_and_wait = [&] {
    std::latch spawned(1);
    std::latch children(100);
    TaskGroup group(pool);
    group.Spawn([&] {
      for (int i = 0; i < 100; ++i) group.Spawn([&] { children.count_down(); });
      spawned.count_down();
      children.wait();
    });
    spawned.wait();
    return group.Wait();
  };
  EXPECT_OK(pool.Submit(make_and_wait).Get());
}

TEST(TaskGroup, CancelReachesWhatAThiefHasSpawned) {
  WorkStealingPool<> pool(2);
  const auto make_and_cancel = [&] {
    std::latch started(1);
    TaskGroup group(pool);
    const auto held = std::make_shared<int>();
    SpawnOnThief(group, [&] {
      group.Spawn([&](const std::stop_token& stop) {
        started.count_down();
        AwaitTrue([&] { return stop.stop_requested(); });
      });
      group.Spawn([held] { ADD_FAILURE(); });
    });
    started.wait();
    group.Cancel();
    EXPECT_EQ(held.use_count(), 1);
    EXPECT_EQ(CodeOf(group.Wait()), Code::kCancelled);

    SpawnOnThief(group,
                 [&] { group.Spawn([] { return absl::AbortedError(""); }); });
    return group.Wait();
  };
  EXPECT_EQ(CodeOf(pool.Submit(make_and_cancel).Get()), Code::kAborted);
}

}  // namespace
}  // namespace drover::testing
