// BlockingRegion and WorkerIndex, on every executor.

#include <atomic>
#include <latch>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "tests/support/executor_suite.h"

namespace drover::testing {
namespace {

EXECUTOR_TEST(BlockedWorkersGetSpareThreadsUpToTheCap) {
  if (subject.serial) GTEST_SKIP() << "never has a second thread";
  for (const int threads : {1, 2, 3, 16}) {
    Gate blocked;
    Gate busy;
    const auto pool = subject.Make(threads, With::kDefaults,
                                   {.core_threads = threads,
                                    .queue_capacity = 100,
                                    .max_spare_threads = 2});
    for (int i = 0; i < threads + 5; ++i) {
      ASSERT_OK(pool->Execute([&] {
        const BlockingRegion region;
        const BlockingRegion nested;
        blocked.Pass();
      }));
    }
    blocked.AwaitArrivals(threads + 2);
    const PoolStats stats = pool->Stats();
    EXPECT_EQ(stats.blocked, threads + 2);
    EXPECT_EQ(stats.spares_denied, threads);
    EXPECT_EQ(stats.queued, 3);

    blocked.Open();
    AwaitTrue([&] {
      return pool->Stats().completed == threads + 5 &&
             pool->Stats().threads <= threads;
    });
    EXPECT_EQ(pool->Stats().peak_threads, threads + 2);
    Occupy(*pool, busy, threads);
    ASSERT_OK(pool->Execute(Nothing));
    EXPECT_EQ(pool->Stats().threads, threads);
    busy.Open();
  }
}

EXECUTOR_TEST(SpareThreadRunsWhatABlockedWorkerSubmitted) {
  const auto pool = subject.Make(1);
  const BlockingRegion on_no_worker;
  EXPECT_OK(pool->Submit([&] {
                  const Future<void> child = pool->Submit(Nothing);
                  const BlockingRegion region;
                  EXPECT_EQ(child.WaitFor(subject.serial ? absl::Milliseconds(2)
                                                         : kForever),
                            !subject.serial);
                })
                .Get());
}

EXECUTOR_TEST(BlockingRegionRacesWithSubmissionAndRetirement) {
  if (subject.serial) GTEST_SKIP() << "never has a second thread";
  const auto pool = subject.MakeQueued(8);
  std::vector<Gate> gates(Reps(2'000));
  std::atomic<size_t> entered = 0;
  Future<void> waiter = pool->Submit([&] {
    for (Gate& gate : gates) {
      ++entered;
      const BlockingRegion region;
      gate.Pass();
    }
  });
  for (size_t i = 0; i < gates.size(); ++i) {
    AwaitTrue([&] { return entered > i; });
    ASSERT_OK(pool->Execute([&gate = gates[i]] { gate.Open(); }));
  }
  EXPECT_OK(waiter.Get());
  pool->Shutdown();
  EXPECT_OK(pool->AwaitTermination(kForever));
}

EXECUTOR_TEST(WorkerIndicesAreDenseAndBelongToOnePool) {
  FixedPool<> other(1);
  const int threads = subject.Threads(3);
  const auto pool =
      subject.Make(3, With::kExpireAll, {.keep_alive = absl::Microseconds(1)});
  EXPECT_EQ(pool->WorkerIndex(), std::nullopt);
  for (int round = 1; round <= 20; ++round) {
    std::vector<int> scratch(static_cast<size_t>(threads));
    std::latch all_in(threads);
    TaskGroup group(*pool);
    for (int i = 0; i < threads; ++i) {
      group.Spawn([&] {
        EXPECT_EQ(other.WorkerIndex(), std::nullopt);
        ++scratch.at(static_cast<size_t>(pool->WorkerIndex().value()));
        all_in.arrive_and_wait();
      });
    }
    ASSERT_OK(group.Wait());
    EXPECT_THAT(scratch, ::testing::Each(1));
  }
}

}  // namespace
}  // namespace drover::testing
