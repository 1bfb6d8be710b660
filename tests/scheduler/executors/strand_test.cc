// Strands, on top of every executor.

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <numeric>
#include <thread>
#include <vector>

#include "tests/support/executor_suite.h"

namespace drover::testing {
namespace {

EXECUTOR_TEST(StrandKeepsEachProducersOrderAndNeverOverlaps) {
  constexpr int kEach = Reps(4'000);
  std::array<int, 3> next = {};
  int total = 0;
  {
    const auto pool = subject.Make(3);
    const Strand strand(*pool);
    std::vector<std::jthread> producers;
    producers.reserve(next.size());
    for (int& expected : next) {
      producers.emplace_back([&] {
        for (int i = 0; i < kEach; ++i) {
          ASSERT_OK(strand.Execute([&, i] {
            EXPECT_EQ(expected++, i);
            ++total;
          }));
        }
      });
    }
  }
  EXPECT_EQ(total, 3 * kEach);
}

EXECUTOR_TEST(StrandWhoseTurnIsRefusedOrDroppedIsNotStuck) {
  for (const With policy :
       {With::kAbort, With::kDiscard, With::kDiscardOldest}) {
    Errors errors;
    Gate gate;
    const auto pool =
        subject.MakeQueued(1, policy, {.on_error = errors.Handler()});
    const Strand strand(*pool);
    Occupy(*pool, gate, 1);
    const bool evicts = policy == With::kDiscardOldest;
    if (!evicts) ASSERT_OK(pool->Execute(Nothing));
    Future<void> first = strand.Submit([] { ADD_FAILURE(); });
    EXPECT_EQ(strand.Execute([] { ADD_FAILURE(); }).ok(),
              policy != With::kAbort);
    if (evicts) ASSERT_OK(pool->Execute(Nothing));
    EXPECT_EQ(CodeOf(first.Get()), Code::kResourceExhausted);

    Task kept = Nothing;
    EXPECT_EQ(CodeOf(strand.TryExecute(kept)), Code::kResourceExhausted);
    gate.Open();
    AwaitTrue([&] { return pool->Stats().completed == 2; });
    EXPECT_OK(strand.TryExecute(kept));
    EXPECT_OK(strand.Submit(Nothing).Get());
    EXPECT_EQ(strand.Stats().submitted, 5);
    EXPECT_THAT(errors.items(), IsEmpty());
  }
}

EXECUTOR_TEST(StrandFollowsItsExecutorsShutdown) {
  Gate gate;
  const auto pool = subject.Make(1);
  const Strand strand(*pool, /*capacity=*/2);
  Future<void> running = strand.Submit([&](const std::stop_token& stop) {
    gate.Pass();
    EXPECT_TRUE(stop.stop_requested());
  });
  gate.AwaitArrivals(1);
  EXPECT_TRUE(strand.Submit(Nothing).Cancel());
  Future<void> waiting = strand.Submit(Nothing);
  EXPECT_OK(strand.Execute(Nothing));  // In the room of the cancelled one.
  EXPECT_EQ(MessageOf(strand.Execute(Nothing)), "the strand is full");
  pool->ShutdownNow();
  EXPECT_EQ(CodeOf(strand.Execute(Nothing)), Code::kFailedPrecondition);
  gate.Open();
  EXPECT_OK(running.Get());
  EXPECT_EQ(CodeOf(waiting.Get()), Code::kCancelled);
}

// The busy strand never runs out of tasks, and the stuck one holds a
// thread.
EXECUTOR_TEST(SlowStrandsDoNotHoldUpTheOthers) {
  Gate gate;
  std::atomic<bool> done = false;
  std::function<void()> again;
  const int threads = subject.Threads(2);
  const auto pool = subject.Make(
      2, With::kDefaults, {.core_threads = threads, .queue_capacity = 100});
  if (threads > 1) Occupy(Strand(*pool), gate, 1);
  again = [&, busy = Strand(*pool)] {
    if (!done) busy.Execute(again).IgnoreError();
  };
  again();
  for (int i = 0; i < 20; ++i) EXPECT_OK(Strand(*pool).Submit(Nothing).Get());
  done = true;
  gate.Open();
}

EXECUTOR_TEST(WaitingInsideAStrandNeverHangs) {
  Errors errors;
  const auto pool =
      subject.MakeQueued(8, With::kDefaults, {.on_error = errors.Handler()});
  const Strand strand(*pool);
  EXPECT_OK(strand.Execute([] { return absl::InternalError("heard"); }));
  EXPECT_OK(strand
                .Submit([&] {
                  EXPECT_EQ(CodeOf(strand.Submit(Nothing).Get()),
                            Code::kFailedPrecondition);
                  EXPECT_EQ(pool->Submit(Nothing).Get().ok(), !subject.serial);
                  EXPECT_OK(ParallelFor(strand, 0, 3, [](int64_t) {}));
                  TaskGroup group(strand);
                  group.Spawn(Nothing);
                  return group.Wait();
                })
                .Get());
  EXPECT_THAT(errors.items(), ElementsAre("heard"));
}

EXECUTOR_TEST(OnlyWorkerCanWaitForAStrandOnItsPool) {
  const auto pool = subject.MakeQueued(8);
  const Strand strand(*pool);
  Log<int> order;
  EXPECT_OK(pool->Submit([&] {
                  EXPECT_OK(strand.Execute(order.Adder(1)));
                  EXPECT_EQ(strand.Submit(order.Adder(2)).Get().ok(),
                            !subject.serial);
                })
                .Get());
  EXPECT_OK(strand.Submit(Nothing).Get());
  EXPECT_THAT(order.items(), ElementsAre(1, 2));
}

TEST(Strand, WorkerThatWaitsForOneOfItsTasksRunsNoLaterOne) {
  FixedPool<> pool(1, {.queue_capacity = 0});
  const Strand strand(pool);
  Log<int> order;
  Gate gate;
  Future<void> waiter = pool.Submit([&] {
    gate.Pass();
    Future<void> awaited = strand.Submit(order.Adder(2));
    EXPECT_OK(strand.Execute(order.Adder(4)));
    EXPECT_OK(awaited.Get());
    order.Add(3);
  });
  EXPECT_OK(strand.Execute(order.Adder(1)));  // Although the pool is full.
  gate.Open();
  EXPECT_OK(waiter.Get());
  EXPECT_OK(strand.Submit(Nothing).Get());
  EXPECT_THAT(order.items(), ElementsAre(1, 2, 3, 4));
}

TEST(Strand, KeepsOrderWhereReadyTasksAreShuffled) {
  ManualExecutor executor({.seed = 7});
  const std::array strands = {Strand(executor),
                              Strand(Executor(Strand(executor)))};
  std::array<std::vector<int>, 2> orders;
  std::vector<size_t> turns;
  for (int i = 0; i < 20; ++i) {
    for (size_t s = 0; s < strands.size(); ++s) {
      EXPECT_OK(strands[s].Execute([&, i, s] {
        orders[s].push_back(i);
        turns.push_back(s);
      }));
    }
  }
  executor.RunUntilIdle();
  std::vector<int> expected(20);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_THAT(orders, ::testing::Each(expected));
  EXPECT_GT(std::unique(turns.begin(), turns.end()) - turns.begin(), 2);
}

}  // namespace
}  // namespace drover::testing
