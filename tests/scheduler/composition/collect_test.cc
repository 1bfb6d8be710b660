// Collect and TaskGroup::WhenDone, which wait for all that they start.

#include <atomic>
#include <latch>
#include <memory>
#include <stop_token>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/scheduler/composition/rig.h"

namespace drover::testing {
namespace {

// A task that ends only some time after it is asked to stop.
struct SlowToStop {
  absl::Status operator()(const std::stop_token& stop) const {
    started.Pass();
    AwaitStop(stop);
    stopped.Pass();
    return result;
  }

  Gate& started;
  Gate& stopped;
  absl::Status result = absl::CancelledError();
};

TEST_P(EverySite, CollectGivesTheValuesInOrder) {
  Rig rig(GetParam(), 2, {.queue_capacity = 100});
  Future<int> named = rig.executor.Submit([] { return 1; });
  const auto [number, nothing, box] =
      Collect(named, rig.executor.Submit(Nothing),
              rig.executor.Submit([] { return std::make_unique<int>(2); }))
          .Get()
          .value();
  EXPECT_EQ(number, 1);
  EXPECT_EQ(*box, 2);

  std::vector<Future<int>> numbers;
  std::vector<Future<void>> steps;
  for (int i = 0; i < 3; ++i) {
    numbers.push_back(rig.executor.Submit([i] { return i; }));
    steps.push_back(rig.executor.Submit(Nothing));
  }
  EXPECT_THAT(Collect(std::move(numbers)).Get().value(), ElementsAre(0, 1, 2));
  EXPECT_OK(Collect(std::move(steps)).Get());
  EXPECT_THAT(Collect(std::vector<Future<int>>()).Get().value(), IsEmpty());
}

TEST_P(EverySite, CollectCancelsTheRestAtTheFirstErrorAndWaitsForThem) {
  Gate started;
  Gate stopped;
  Rig rig(GetParam(), 1, {.queue_capacity = 1});
  started.Open();
  Future<void> running = rig.executor.Submit(
      SlowToStop{started, stopped, absl::AbortedError("second")},
      {.name = "slow"});
  started.AwaitArrivals(1);
  Promise<void> failing;
  auto all =
      Collect(std::move(running).Then(rig.executor, [] { ADD_FAILURE(); }),
              rig.executor.Submit([] { ADD_FAILURE(); }), failing.GetFuture());
  failing.Set(FailWithDisk());
  stopped.AwaitArrivals(1);
  EXPECT_FALSE(all.IsReady());
  stopped.Open();
  EXPECT_EQ(MessageOf(all.Get().status()), "disk");
  EXPECT_THAT(rig.Drain(), ElementsAre("slow: second"));
}

TEST_P(EverySite, CancelledCollectOrWhenDoneWaitsForRunningTasks) {
  for (const bool in_group : {false, true}) {
    Gate started;
    Gate stopped;
    Rig rig(GetParam(), 1);
    TaskGroup group(rig.executor);
    const SlowToStop task = {started, stopped};
    std::vector<Future<void>> inputs;
    in_group ? group.Spawn(task) : inputs.push_back(rig.executor.Submit(task));
    Future<void> done =
        in_group ? group.WhenDone() : Collect(std::move(inputs));
    started.Open();
    started.AwaitArrivals(1);
    done.Cancel();
    stopped.AwaitArrivals(1);
    EXPECT_FALSE(done.IsReady());
    stopped.Open();
    EXPECT_EQ(CodeOf(done.Get()), Code::kCancelled);
    EXPECT_THAT(rig.Drain(), IsEmpty());
  }
}

TEST_P(EveryParallelPool, EveryWorkerMayWaitForCollectAndWhenDone) {
  std::latch both(2);
  Rig rig(GetParam(), 2, {.queue_capacity = 1});
  const auto wait = [&] {
    both.arrive_and_wait();
    TaskGroup group(rig.executor);
    for (int i = 0; i < 3; ++i) group.Spawn(Nothing);
    return Collect(group.WhenDone(), rig.executor.Submit(Nothing))
        .Get()
        .status();
  };
  EXPECT_OK(Collect(rig.executor.Submit(wait), rig.executor.Submit(wait))
                .Get()
                .status());
}

// Uses one group three times. The second round fails.
Future<int> CountInRounds(Executor executor) {
  std::atomic<int> ran = 0;
  TaskGroup group(executor);
  for (int round = 0; round < 3; ++round) {
    if (round == 1) group.Spawn(FailWithDisk);
    for (int i = 0; i < 3 && round != 1; ++i) group.Spawn([&] { ++ran; });
    const absl::Status done = co_await group.WhenDone();
    EXPECT_EQ(done, round == 1 ? FailWithDisk() : absl::OkStatus());
  }
  co_return ran.load();
}

TEST_P(EverySite, CoroutineAwaitsItsGroupWithNoThreadHeldAlsoDuringADrain) {
  Rig rig(GetParam(), 2, {.queue_capacity = 1'000});
  std::vector<Future<int>> jobs(20);
  for (Future<int>& job : jobs) {
    job = rig.executor.Submit([&] { return CountInRounds(rig.executor); });
  }
  EXPECT_THAT(rig.Drain(), IsEmpty());
  EXPECT_THAT(Collect(std::move(jobs)).Get().value(), ::testing::Each(6));
}

TEST_P(EverySite, ErrorOfAGroupGoesToWhenDoneOrElseToTheHandler) {
  Rig rig(GetParam(), 2);
  Future<void> done;
  for (int i = 0; i < Reps(200); ++i) {
    {
      TaskGroup group(rig.executor);
      group.Spawn([&] {
        EXPECT_EQ(CodeOf(group.WhenDone().Get()), Code::kFailedPrecondition);
        return FailWithDisk();
      });
      done = group.WhenDone();
    }
    ASSERT_EQ(done.Get(), FailWithDisk());
  }
  {
    TaskGroup group(rig.executor);
    group.Spawn(FailWithDisk, {.name = "unread"});
    group.WhenDone();
  }
  EXPECT_THAT(rig.Drain(), ElementsAre("unread: disk"));
}

}  // namespace
}  // namespace drover::testing
