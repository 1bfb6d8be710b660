// Task groups on a stealing worker that has run so many tasks undisturbed that
// its lock is biased. In each test, another thread then comes to that lock.

#include <atomic>
#include <optional>
#include <stop_token>
#include <thread>

#include "absl/status/status.h"
#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

// The number of tasks is enough even after a heavy fence.
void BiasTheLock(TaskGroup& group) {
  for (int i = 0; i < 3'000; ++i) {
    group.Spawn([] {});
    ASSERT_OK(group.Wait());
  }
}

// A pool of two, of which one is kept from stealing until `release` opens.
struct OneWorkerHeld {
  OneWorkerHeld() { Occupy(pool, release, 1); }
  ~OneWorkerHeld() { release.Open(); }

  Gate release;
  WorkStealingPool<> pool{2};
};

TEST(BiasedGroup, ThiefTakesTheTaskOfAWorkerThatIsBlocked) {
  OneWorkerHeld two;
  Gate stolen;
  const auto spawn_and_block = [&] {
    TaskGroup group(two.pool);
    BiasTheLock(group);
    group.Spawn([&] { stolen.Open(); });
    two.release.Open();
    stolen.Pass();
    return group.Wait();
  };
  EXPECT_OK(two.pool.Submit(spawn_and_block).Get());
}

TEST(BiasedGroup, OutsiderCancelsRunningAndQueuedTasks) {
  OneWorkerHeld two;
  const auto run = [&] {
    TaskGroup group(two.pool);
    BiasTheLock(group);
    group.Spawn([] { ADD_FAILURE() << "a cancelled task has started"; });
    group.Spawn([&](const std::stop_token& stop) {
      std::thread([&] { group.Cancel(); }).join();
      EXPECT_TRUE(stop.stop_requested());
    });
    return group.Wait();
  };
  EXPECT_EQ(two.pool.Submit(run).Get().code(), absl::StatusCode::kCancelled);
}

TEST(BiasedGroup, OutsiderSpawnsAndWaitsWhileTheWorkerDoes) {
  constexpr int kRounds = 200;
  constexpr int kTasks = 100;
  WorkStealingPool<> pool(2);
  std::atomic<int> ran = 0;
  const auto run = [&] {
    TaskGroup group(pool);
    const auto spawn_and_wait = [&](int tasks) {
      for (int round = 0; round < kRounds; ++round) {
        for (int i = 0; i < tasks; ++i) group.Spawn([&] { ++ran; });
        EXPECT_OK(group.Wait());
      }
    };
    std::thread outsider(spawn_and_wait, 1);
    spawn_and_wait(kTasks);
    outsider.join();
    EXPECT_EQ(ran, kRounds * (kTasks + 1));
  };
  EXPECT_OK(pool.Submit(run).Get());
}

TEST(BiasedGroup, PoolIsIdleHoweverOftenItsWorkerHasTakenTheLock) {
  WorkStealingPool<> pool(1);
  for (int round = 0; round < 200; ++round) {
    // A fan that is wide enough makes the worker free its memory under the
    // lock.
    const auto run = [&] {
      TaskGroup group(pool);
      for (int i = 0; i < round; ++i) group.Spawn([] {});
      return group.Wait();
    };
    ASSERT_OK(pool.Submit(run).Get());
    ASSERT_OK(pool.AwaitIdle());
  }
}

TEST(BiasedGroup, PoolIsIdleWhileAnOutsiderHasItsWorkersLock) {
  WorkStealingPool<> pool(1);
  std::optional<TaskGroup> group;
  ASSERT_OK(pool.Submit([&] { group.emplace(pool); }).Get());
  std::atomic<bool> done = false;
  std::thread outsider([&] {
    while (!done) {
      group->Cancel();
      group->Wait().IgnoreError();
    }
  });
  for (int i = 0; i < Reps(100'000); ++i) EXPECT_OK(pool.AwaitIdle());
  done = true;
  outsider.join();
}

TEST(BiasedGroup, ShutdownNowTakesTheForksOfAWorkerThatIsBlocked) {
  WorkStealingPool<> pool(1);
  Gate spawned;
  Gate stopped;
  Future<void> result = pool.Submit([&] {
    TaskGroup group(pool);
    BiasTheLock(group);
    group.Spawn([] { ADD_FAILURE() << "a task has run after ShutdownNow"; });
    spawned.Open();
    stopped.Pass();
    return group.Wait();
  });
  spawned.Pass();
  EXPECT_EQ(pool.ShutdownNow().size(), 1U);
  stopped.Open();
  EXPECT_EQ(result.Get().code(), absl::StatusCode::kCancelled);
}

}  // namespace
}  // namespace drover::testing
