// Cancelling always ends, and never destroys what a running task borrows.

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "tests/scheduler/composition/rig.h"

namespace drover::testing {
namespace {

// Lets a site of one thread finish whatever it has been given.
void Flush(const Rig& rig) {
  AwaitTrue([&] {
    const PoolStats stats = rig.pool->Stats();
    return stats.queued == stats.timers && stats.active == 0;
  });
  EXPECT_OK(rig.executor.Submit(Nothing).Get());
}

// Two tasks that borrow a coroutine's local, and run until they are released.
struct Borrowers {
  std::shared_ptr<void> MakeLocal() {
    local_alive = true;
    return OnDestruction([this] { local_alive = false; });
  }

  Future<void> Start(size_t index) {
    return pool.Submit([this, index](const std::stop_token& stop) {
      gates[index].Pass();
      EXPECT_TRUE(stop.stop_requested());
      EXPECT_TRUE(local_alive);
    });
  }

  std::vector<Future<void>> StartBoth() {
    std::vector<Future<void>> both;
    both.push_back(Start(0));
    both.push_back(Start(1));
    return both;
  }

  std::array<Gate, 2> gates;
  std::atomic<bool> local_alive = false;
  FixedPool<> pool{2};
};

void ExpectFrameOutlivesBorrowers(const Site& site,
                                  Future<void> (*coroutine)(Borrowers&)) {
  for (const size_t released_first : {size_t{0}, size_t{1}}) {
    Borrowers borrowers;
    Rig rig(site, 1);
    Future<void> job =
        rig.executor.Submit([&] { return coroutine(borrowers); });
    for (Gate& gate : borrowers.gates) gate.AwaitArrivals(1);
    rig.AwaitSuspended(1);

    for (const size_t index : {released_first, 1 - released_first}) {
      job.Cancel();
      Flush(rig);
      EXPECT_TRUE(borrowers.local_alive);
      EXPECT_FALSE(job.IsReady());
      borrowers.gates[index].Open();
      AwaitTrue([&] { return borrowers.pool.Stats().completed > 0; });
    }
    EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
    EXPECT_FALSE(borrowers.local_alive);
    EXPECT_THAT(rig.Drain(), IsEmpty());
  }
}

TEST_P(EverySite, FrameOutlivesTasksDeclaredAfterTheLocal) {
  ExpectFrameOutlivesBorrowers(GetParam(), [](Borrowers& b) -> Future<void> {
    const auto local = b.MakeLocal();
    Future<void> first = b.Start(0);
    Future<void> second = b.Start(1);
    co_await first;
    ADD_FAILURE();
  });
}

TEST_P(EverySite, FrameOutlivesTasksDeclaredBeforeTheLocal) {
  ExpectFrameOutlivesBorrowers(GetParam(), [](Borrowers& b) -> Future<void> {
    std::vector<Future<void>> parts;
    const auto local = b.MakeLocal();
    parts = b.StartBoth();
    for (Future<void>& part : parts) co_await part;
  });
}

TEST_P(EverySite, FrameOutlivesTheInputsOfWhenAll) {
  ExpectFrameOutlivesBorrowers(GetParam(), [](Borrowers& b) -> Future<void> {
    const auto local = b.MakeLocal();
    auto all = WhenAll(b.StartBoth());
    (co_await all).IgnoreError();
  });
}

TEST_P(EverySite, FrameOutlivesTheInputsOfInCompletionOrder) {
  ExpectFrameOutlivesBorrowers(GetParam(), [](Borrowers& b) -> Future<void> {
    const auto local = b.MakeLocal();
    auto ordered = InCompletionOrder(b.StartBoth());
    for (auto& next : ordered) (co_await next).IgnoreError();
  });
}

TEST_P(EverySite, FrameOutlivesTasksPassedToAChildOrToThen) {
  ExpectFrameOutlivesBorrowers(GetParam(), [](Borrowers& b) -> Future<void> {
    const auto local = b.MakeLocal();
    Future<void> chain = b.Start(0).Then(b.pool, Nothing);
    Future<void> child = Await(Await(b.Start(1)));
    co_await child;
  });
}

Future<void> AwaitInTurn(std::vector<Future<void>> parts) {
  for (Future<void>& part : parts) co_await part;
}

TEST_P(EverySite, FrameOutlivesTasksThatAChildHasYetToAwait) {
  ExpectFrameOutlivesBorrowers(GetParam(), [](Borrowers& b) -> Future<void> {
    const auto local = b.MakeLocal();
    Future<void> child = AwaitInTurn(b.StartBoth());
    co_await child;
  });
}

TEST_P(EverySite, CancellingSparesDetachedAndDroppedFutures) {
  Gate gate;
  Promise<void> never;
  Future<void> detached;
  FixedPool<> others(2);
  Rig rig(GetParam(), 1);
  const auto unstopped = [&](const std::stop_token& stop) {
    gate.Pass();
    EXPECT_FALSE(stop.stop_requested());
  };
  Future<void> job = rig.executor.Submit([&]() -> Future<void> {
    detached = others.Submit(unstopped).Detach();
    others.Submit(unstopped);
    Future<void> reply = never.GetFuture();
    co_await reply;
  });
  gate.AwaitArrivals(2);
  rig.AwaitSuspended(1);
  job.Cancel();
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
  gate.Open();
  EXPECT_OK(detached.Get());
  others.Shutdown();
  EXPECT_OK(others.AwaitTermination(kForever));
}

TEST_P(EverySite, GroupInACancelledFrameCancelsAndWaits) {
  Gate started;
  Promise<void> never;
  std::atomic<bool> ended = false;
  FixedPool<> others(1);
  Rig rig(GetParam(), 1);
  started.Open();
  Future<void> job = rig.executor.Submit([&]() -> Future<void> {
    const auto local = OnDestruction([&] { EXPECT_TRUE(ended); });
    TaskGroup group(others);
    group.Spawn([&](const std::stop_token& stop) {
      started.Pass();
      AwaitStop(stop);
      ended = true;
    });
    group.Spawn([] { ADD_FAILURE(); });
    Future<void> reply = never.GetFuture();
    co_await reply;
  });
  started.AwaitArrivals(1);
  rig.AwaitSuspended(1);
  job.Cancel();
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
  EXPECT_TRUE(ended);
}

TEST_P(EverySite, GroupThatIsLeftByAnExceptionCancelsAndWaits) {
  Gate started;
  std::atomic<bool> ended = false;
  Rig rig(GetParam(), 1, {.queue_capacity = 4});
  started.Open();
  const auto leave = [&] {
    TaskGroup group(rig.executor);
    group.Spawn([&](const std::stop_token& stop) {
      started.Pass();
      AwaitStop(stop);
      ended = true;
    });
    started.AwaitArrivals(1);
    throw std::runtime_error("bad input");
  };
  EXPECT_THROW(leave(), std::runtime_error);
  EXPECT_TRUE(ended);
}

TEST_P(EverySite, GroupThatIsMadeDuringUnwindingIsNotCancelled) {
  std::atomic<bool> ran = false;
  Rig rig(GetParam(), 1);
  const auto leave = [&] {
    const auto cleanup = OnDestruction([&] {
      TaskGroup group(rig.executor);
      group.Spawn([&] { ran = true; });
    });
    throw std::runtime_error("bad input");
  };
  EXPECT_THROW(leave(), std::runtime_error);
  EXPECT_TRUE(ran);
}

TEST_P(EverySite, CancelledFrameWaitsForItsTurnOnItsExecutor) {
  Gate gate;
  Promise<void> never;
  std::atomic<bool> destroyed = false;
  // A strand has a second thread under it, which must not take the frame.
  Rig rig(GetParam(), GetParam().on_strand ? 2 : 1, {.queue_capacity = 1},
          Overload::kAbort);
  Future<void> job = rig.executor.Submit([&]() -> Future<void> {
    const auto local = OnDestruction([&] {
      EXPECT_TRUE(rig.pool->WorkerIndex().has_value());
      destroyed = true;
    });
    Future<void> reply = never.GetFuture();
    co_await reply;
  });
  rig.AwaitSuspended(1);
  Occupy(rig.executor, gate, 1);
  Fill(rig.executor);
  job.Cancel();
  EXPECT_FALSE(job.WaitFor(absl::Milliseconds(2)));
  EXPECT_FALSE(destroyed);
  gate.Open();
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
  EXPECT_TRUE(destroyed);
}

TEST(ManualCancelling, FrameIsDestroyedOnItsStrand) {
  Promise<void> never;
  bool destroyed = false;
  ManualExecutor executor;
  const Strand strand(executor);
  Future<void> job = strand.Submit([&]() -> Future<void> {
    const auto local = OnDestruction([&] { destroyed = IsOn(strand); });
    Future<void> reply = never.GetFuture();
    co_await reply;
  });
  executor.RunUntilIdle();
  job.Cancel();
  EXPECT_FALSE(job.IsReady());
  executor.RunUntilIdle();
  EXPECT_TRUE(destroyed);
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
}

// Each of these puts one layer around a future.
using Layer = Future<void> (*)(const Rig&, Future<void>);
constexpr Layer kLayers[] = {
    [](const Rig& /*rig*/, Future<void> f) { return Await(std::move(f)); },
    [](const Rig& rig, Future<void> f) {
      return SubmitAwait(rig.executor, std::move(f));
    },
    [](const Rig& rig, Future<void> f) {
      return rig.executor.Submit(
          [f = std::move(f)]() mutable { return std::move(f); });
    },
    [](const Rig& rig, Future<void> f) {
      return std::move(f).Then(rig.executor, Nothing);
    },
    [](const Rig& /*rig*/, Future<void> f) -> Future<void> {
      auto all = WhenAll(std::move(f));
      (co_await all).IgnoreError();
    },
    [](const Rig& /*rig*/, Future<void> f) { return WhenAny(std::move(f)); },
    [](const Rig& rig, Future<void> f) {
      return WithTimeout(rig.timers, std::move(f), absl::Hours(1));
    },
    [](const Rig& rig, Future<void> f) {
      return Retry(rig.timers, {},
                   [f = std::move(f)]() mutable { return std::move(f); });
    },
};

TEST_P(EverySite, RepeatedCancellingGoesThroughEveryPairOfLayers) {
  FixedPool<> others(1);
  Rig rig(GetParam(), 1);
  for (const Layer& inner : kLayers) {
    for (const Layer& outer : kLayers) {
      SCOPED_TRACE(::testing::Message() << "layer " << &inner - kLayers
                                        << " in " << &outer - kLayers);
      Gate running;
      Gate released;
      Future<void> chain = others
                               .Submit([&](const std::stop_token& stop) {
                                 running.Pass();
                                 EXPECT_TRUE(stop.stop_requested());
                               })
                               .Then(others, [capture = OnDestruction([&] {
                                                released.Open();
                                              })] { ADD_FAILURE(); });
      Future<void> job = outer(rig, inner(rig, std::move(chain)));
      running.AwaitArrivals(1);
      Flush(rig);
      job.Cancel();
      job.Cancel();
      running.Open();
      EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
      released.Pass();
      EXPECT_OK(others.Submit(Nothing).Get());
    }
  }
  EXPECT_THAT(rig.Drain(), IsEmpty());
}

TEST_P(EverySite, CancellingMayRaceWithItselfAndWithTheResult) {
  const auto capture = std::make_shared<int>();
  {
    FixedPool<> cancellers(2);
    Rig rig(GetParam(), 2);
    for (const Layer& inner : kLayers) {
      for (const Layer& outer : kLayers) {
        Future<void> job =
            outer(rig, inner(rig, rig.executor.Submit([capture] {})
                                      .Then(rig.executor, [capture] {})));
        TaskGroup group(cancellers);
        for (int i = 0; i < 2; ++i) group.Spawn([&] { job.Cancel(); });
        const absl::Status status = job.Get();
        EXPECT_TRUE(status.ok() || absl::IsCancelled(status)) << status;
      }
    }
  }
  EXPECT_EQ(capture.use_count(), 1);
}

TEST_P(EverySite, SiblingsErrorCancelsANestedCoroutine) {
  Promise<void> never;
  Rig rig(GetParam(), 2);
  TaskGroup group(rig.executor);
  group.Spawn([&]() -> Future<void> {
    auto all = WhenAll(Await(never.GetFuture()));
    (co_await all).IgnoreError();
    ADD_FAILURE();
  });
  rig.AwaitSuspended(1);
  group.Spawn(FailWithDisk);
  EXPECT_EQ(group.Wait(), FailWithDisk());
  EXPECT_TRUE(never.stop_token().stop_requested());
}

Future<void> AwaitEach(std::vector<Future<Completion<void>>> completions) {
  for (auto& completion : completions) (co_await completion).IgnoreError();
}

TEST(Cancelling, EndsACoroutineThatAwaitsOneOfSeveralCompletions) {
  std::array<Promise<void>, 2> promises;
  std::vector<Future<void>> inputs;
  inputs.reserve(promises.size());
  for (Promise<void>& promise : promises) inputs.push_back(promise.GetFuture());
  Future<void> each = AwaitEach(InCompletionOrder(std::move(inputs)));
  each.Cancel();
  ASSERT_TRUE(each.IsReady());
  EXPECT_TRUE(absl::IsCancelled(each.Get()));
}

// The local is declared after the group, and so is destroyed before it.
Future<void> LendToGroup(Borrowers& borrowers, Future<void> never) {
  TaskGroup group(borrowers.pool);
  const std::shared_ptr<void> local = borrowers.MakeLocal();
  group.Spawn([&borrowers](const std::stop_token& stop) {
    borrowers.gates[0].Pass();
    EXPECT_TRUE(stop.stop_requested());
    EXPECT_TRUE(borrowers.local_alive);
  });
  (co_await never).IgnoreError();
}

TEST_P(EverySite, CancelledFrameOutlivesTheTasksOfItsGroup) {
  Borrowers borrowers;
  Promise<void> never;
  Rig rig(GetParam(), 1);
  Future<void> job = rig.executor.Submit(
      [&] { return LendToGroup(borrowers, never.GetFuture()); });
  borrowers.gates[0].AwaitArrivals(1);
  rig.AwaitSuspended(1);
  job.Cancel();
  Flush(rig);
  EXPECT_TRUE(borrowers.local_alive);
  borrowers.gates[0].Open();
  EXPECT_TRUE(absl::IsCancelled(job.Get()));
  EXPECT_FALSE(borrowers.local_alive);
}

Future<void> StartTimersForEver(ScheduledExecutor timers,
                                std::atomic<bool>& started) {
  for (;;) {
    Future<void> timer = timers.Schedule(absl::Hours(1), Nothing);
    started = true;
    timer.Cancel();
    co_await ResumeOn(timers);
  }
}

TEST(Cancelling, MayRaceWithACoroutineThatIsStartingATimer) {
  ScheduledPool<> pool(1);
  for (int round = 0; round < 200; ++round) {
    std::atomic<bool> started = false;
    Future<void> job =
        pool.Submit([&] { return StartTimersForEver(pool, started); });
    while (!started) std::this_thread::yield();
    job.Cancel();
    EXPECT_TRUE(absl::IsCancelled(job.Get()));
    EXPECT_EQ(pool.Stats().timers, 0);
  }
}

Future<int> NeverWait() { co_return 1; }

// Never suspends of its own accord. Its first await is `depth` calls down.
Future<int> AwaitReadyForEver(std::atomic<bool>& started, int depth) {
  if (depth > 0) co_return co_await AwaitReadyForEver(started, depth - 1);
  started = true;
  absl::StatusOr<int> one = 1;
  while (one.ok()) one = co_await NeverWait();
  co_return one;
}

TEST_P(EverySite, CancellationReachesACoroutineThatHasNeverSuspended) {
  for (const int depth : {0, 3}) {
    Rig rig(GetParam(), /*wanted_threads=*/1);
    std::atomic<bool> started = false;
    Future<int> job =
        rig.executor.Submit([&] { return AwaitReadyForEver(started, depth); });
    AwaitTrue([&] { return started.load(); });
    job.Cancel();
    EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
    EXPECT_TRUE(rig.Drain().empty());
  }
}

TEST_P(EveryPool, ShutdownNowReachesACoroutineThatHasNeverSuspended) {
  Rig rig(GetParam(), /*wanted_threads=*/1);
  std::atomic<bool> started = false;
  Future<int> job =
      rig.executor.Submit([&] { return AwaitReadyForEver(started, 3); });
  AwaitTrue([&] { return started.load(); });
  rig.pool->ShutdownNow();
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
}

TEST(CancelledJob, LeavesADetachedCoroutineThatItCallsToFinish) {
  FixedPool<> pool(1);
  Gate gate;
  Future<int> detached;
  const auto add = []() -> Future<int> { co_return *co_await NeverWait() + 1; };
  Future<int> job = pool.Submit([&]() -> Future<int> {
    gate.Pass();
    detached = add().Detach();
    co_return co_await NeverWait();
  });
  gate.AwaitArrivals(1);
  job.Cancel();
  gate.Open();
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
  EXPECT_EQ(detached.Get().value(), 2);
}

TEST_P(EverySite, GroupMadeByADestructorOfACancelledFrameRunsItsTasks) {
  Promise<void> never;
  Rig rig(GetParam(), /*wanted_threads=*/1);
  std::atomic<int> flushed = 0;
  const auto flush = [&] {
    TaskGroup group(rig.executor);
    for (int i = 0; i < 3; ++i) group.Spawn([&] { ++flushed; });
  };
  Future<void> job = rig.executor.Submit([&]() -> Future<void> {
    const std::shared_ptr<void> flusher = OnDestruction(flush);
    co_await never.GetFuture();
  });
  rig.AwaitSuspended(1);
  job.Cancel();
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
  EXPECT_EQ(flushed, 3);
}

}  // namespace
}  // namespace drover::testing
