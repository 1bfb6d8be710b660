// Channels, semaphores, shared futures, scopes, deadlines and clean-up, on
// every executor.

#include <cstdint>
#include <latch>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/scheduler/composition/rig.h"

namespace drover::testing {
namespace {

Future<void> SendRange(Channel<int>& channel, int count) {
  for (int i = 1; i <= count; ++i) co_await channel.Send(i);
}

Future<void> AddUp(Channel<int>& channel, AsyncMutex& mutex, Executor executor,
                   int64_t& sum) {
  for (;;) {
    const absl::StatusOr<int> item = co_await channel.Receive();
    if (!item.ok()) co_return;
    const absl::StatusOr<Permit> lock = co_await mutex.Acquire();
    const int64_t before = sum;
    co_await ResumeOn(executor);
    sum = before + *item;
  }
}

TEST_P(EverySite, ChannelAndMutexCarryOnThroughAFullQueueAndADrain) {
  constexpr int kItems = 100;
  Channel<int> channel(1);
  AsyncMutex mutex;
  int64_t sum = 0;
  Rig rig(GetParam(), 2, {.queue_capacity = 1}, Overload::kAbort);
  for (int jobs = 1; jobs <= 3; ++jobs) {
    ASSERT_OK(rig.executor.Post(
        [&] { return AddUp(channel, mutex, rig.executor, sum); }));
    rig.AwaitSuspended(jobs);
  }
  Future<void> sent = SendRange(channel, kItems);
  Fill(rig.executor);
  rig.pool->Shutdown();
  EXPECT_OK(sent.Get());
  channel.Close();
  EXPECT_THAT(rig.Drain(), IsEmpty());
  EXPECT_EQ(sum, kItems * (kItems + 1) / 2);
}

TEST_P(EverySite, ShutdownNowEndsWaitersAndLosesNoItem) {
  Channel<int> channel(1);
  Rig rig(GetParam(), 1);
  Future<int> receiver = rig.executor.Submit(
      [&]() -> Future<int> { co_return co_await channel.Receive(); });
  rig.AwaitSuspended(1);
  rig.pool->Pause();
  ASSERT_OK(rig.pool->AwaitIdle());
  ASSERT_OK(channel.TrySend(1));
  rig.pool->ShutdownNow();
  const bool received = receiver.Get().ok();
  EXPECT_NE(received, channel.TryReceive().ok());
}

TEST_P(EveryParallelPool, EveryWorkerMayWaitForOneSharedFuture) {
  Promise<void> go;
  std::latch all_inside(2);
  Rig rig(GetParam(), 2, {.queue_capacity = 10});
  const SharedFuture<int> shared =
      go.GetFuture().Then(rig.executor, [] { return 7; }).Share();
  const auto read = [&] {
    all_inside.arrive_and_wait();
    Future<int> cancelled = shared.GetFuture();
    cancelled.Cancel();
    return std::get<1>(*WhenAll(std::move(cancelled), shared).Get());
  };
  Future<int> first = rig.executor.Submit(read);
  Future<int> second = rig.executor.Submit(read);
  all_inside.wait();
  go.Set();
  EXPECT_EQ(*first.Get() + *second.Get(), 14);
}

TEST_P(EverySite, ScopeReportsAnErrorAndStopsNothing) {
  Promise<void> promise;
  Rig rig(GetParam(), 2, {.queue_capacity = 10});
  AsyncScope scope(rig.executor);
  ASSERT_OK(scope.Spawn([&] { return Await(promise.GetFuture()); }));
  rig.AwaitSuspended(1);
  ASSERT_OK(scope.Spawn(FailWithDisk, {.name = "flush"}));
  AwaitTrue([&] { return scope.size() == 1; });
  EXPECT_THAT(rig.errors.items(), ElementsAre("flush: disk"));

  Future<void> drained = scope.Drain();
  EXPECT_EQ(CodeOf(scope.Spawn(Nothing)), Code::kFailedPrecondition);
  EXPECT_FALSE(drained.IsReady());
  EXPECT_TRUE(promise.Set());
  EXPECT_OK(drained.Get());
}

TEST_P(EverySite, ScopeIsCancelledByATimedOutDrainOrByItsDestructor) {
  Rig rig(GetParam(), 2, {.queue_capacity = 10});
  for (const bool drain : {true, false}) {
    Promise<void> never;
    {
      AsyncScope scope(rig.executor);
      ASSERT_OK(scope.Spawn([&] { return Await(never.GetFuture()); }));
      rig.AwaitSuspended(1);
      if (drain) {
        EXPECT_EQ(CodeOf(WithTimeout(rig.timers, scope.Drain(), kMoment).Get()),
                  Code::kDeadlineExceeded);
        EXPECT_EQ(CodeOf(scope.Drain().Get()), Code::kCancelled);
        EXPECT_EQ(scope.size(), 0);
      }
    }
    EXPECT_TRUE(never.stop_token().stop_requested());
  }
  EXPECT_THAT(rig.Drain(), IsEmpty());
}

Future<void> MakeScope(std::optional<AsyncScope>& scope, Executor executor,
                       Future<void> never) {
  scope.emplace(executor);
  co_await never;
}

TEST(AsyncScope, OutlivesTheCancelledCoroutineThatMadeIt) {
  ManualExecutor executor;
  std::optional<AsyncScope> scope;
  Promise<void> never;
  EXPECT_TRUE(MakeScope(scope, executor, never.GetFuture()).Cancel());
  EXPECT_OK(scope->Spawn(Nothing));
  EXPECT_EQ(executor.RunUntilIdle(), 1);
}

TEST_P(EverySite, LaterErrorOfAPromiseInCollectReachesTheHandler) {
  Rig rig(GetParam(), 1, {.queue_capacity = 10});
  const auto both = [] {
    return Collect(MakeFailedFuture<int>(absl::InternalError("first")),
                   MakeFailedFuture<int>(absl::InternalError("second")));
  };
  EXPECT_EQ(rig.executor.Submit(both).Get().status().message(), "first");
  EXPECT_THAT(rig.Drain(), ElementsAre(": second"));
}

TEST_P(EverySite, FailedFutureThatAnswersShutdownNowIsNoError) {
  std::atomic<bool> started = false;
  Rig rig(GetParam(), 1, {.queue_capacity = 10});
  ASSERT_OK(rig.executor.Execute([&](const std::stop_token& stop) {
    started = true;
    AwaitStop(stop);
    return MakeFailedFuture<void>(absl::CancelledError());
  }));
  AwaitTrue([&] { return started.load(); });
  rig.pool->ShutdownNow();
  EXPECT_THAT(rig.Drain(), IsEmpty());
}

TEST_P(EveryPool, ScopeReturnsARefusal) {
  Gate gate;
  Rig rig(GetParam(), 1, {.queue_capacity = 1}, Overload::kAbort);
  AsyncScope scope(rig.executor);
  Occupy(rig.executor, gate, 1);
  Fill(rig.executor);
  EXPECT_EQ(CodeOf(scope.Spawn(Nothing)), Code::kResourceExhausted);
  scope.Cancel();
  EXPECT_EQ(CodeOf(scope.Spawn(Nothing)), Code::kCancelled);
  gate.Open();
}

TEST_P(EveryParallelPool, DeadlineStopsAGroupWhoseWaiterIsTheOnlyWorker) {
  Rig rig(GetParam(), 1, {.queue_capacity = 10});
  // The waiter cannot fire a timer of its own pool while it runs the task
  // itself.
  const auto wait = [&] {
    TaskGroup group(rig.executor);
    group.Spawn([](const std::stop_token& stop) { AwaitStop(stop); });
    group.CancelAfter(rig.timers, 10 * kMoment);
    return group.Wait();
  };
  EXPECT_EQ(CodeOf(rig.executor.Submit(wait).Get()), Code::kDeadlineExceeded);
}

TEST(GroupDeadline, CountsOnlyAgainstTasksThatAreLateAndEndsWithTheWait) {
  ManualExecutor executor;
  TaskGroup group(executor);
  const auto run = [&](int spawn_at, int length) {
    group.CancelAt(executor,
                   absl::UnixEpoch() + executor.elapsed() + absl::Seconds(5));
    executor.AdvanceBy(absl::Seconds(spawn_at));
    group.Spawn(
        [&] { return executor.Schedule(absl::Seconds(length), Nothing); });
    executor.AdvanceBy(absl::Seconds(10));
    return CodeOf(group.Wait());
  };
  EXPECT_EQ(run(0, 4), Code::kOk);
  EXPECT_EQ(run(0, 6), Code::kDeadlineExceeded);
  EXPECT_EQ(run(6, 0), Code::kDeadlineExceeded);
  group.CancelAfter(executor, absl::Seconds(1));
  group.CancelAfter(executor, absl::Seconds(2));
  EXPECT_OK(group.WhenDone().Get());
  EXPECT_EQ(executor.Stats().timers, 0);
}

Future<void> RollBack(ScheduledExecutor timers, Log<std::string>& log,
                      absl::Status status) {
  co_await Sleep(timers, kMoment);
  log.Add(absl::StatusCodeToString(status.code()));
}

Future<void> Transact(ScheduledExecutor timers, Future<void> work,
                      Log<std::string>& log) {
  const std::shared_ptr<void> local = OnDestruction([&] { log.Add("frame"); });
  Future<void> done = Finally(std::move(work), [&](const absl::Status& status) {
    return RollBack(timers, log, status);
  });
  co_await done;
}

TEST_P(EverySite, FinallyAwaitsItsCleanUpAfterACancellation) {
  Log<std::string> log;
  Promise<void> never;
  Rig rig(GetParam(), 1, {.queue_capacity = 1}, Overload::kAbort);
  Future<void> job = rig.executor.Submit(
      [&] { return Transact(rig.timers, never.GetFuture(), log); });
  rig.AwaitSuspended(1);
  job.Cancel();
  job.Cancel();
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
  EXPECT_THAT(log.items(), ElementsAre("CANCELLED", "frame"));
  EXPECT_THAT(rig.Drain(), IsEmpty());
}

TEST_P(EverySite, FinallyGivesTheCleanUpsErrorAndReportsTheOther) {
  Rig rig(GetParam(), 1);
  const auto finish = [&](auto work, const absl::Status& cleaned) {
    return Finally(rig.executor.Submit(work, {.name = "work"}),
                   [=](const absl::Status& /*status*/) {
                     return MakeReadyFuture(cleaned);
                   })
        .Get();
  };
  EXPECT_EQ(*finish([] { return 7; }, absl::OkStatus()), 7);
  EXPECT_EQ(finish(FailWithDisk, absl::OkStatus()), FailWithDisk());
  EXPECT_THAT(rig.errors.items(), IsEmpty());
  EXPECT_EQ(CodeOf(finish(FailWithDisk, absl::AbortedError("rollback"))),
            Code::kAborted);
  EXPECT_THAT(rig.Drain(), ElementsAre("work: disk"));
}

}  // namespace
}  // namespace drover::testing
