// A job is admitted once, and then it finishes.

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "drover/runtime/internal/os/process.h"
#include "tests/scheduler/composition/rig.h"
#include "tests/support/threads.h"

namespace drover::testing {
namespace {

// Wakes many jobs at once while the pool, or else the site's executor, is full.
void ExpectResumesUnderOverload(const Site& site, Overload overload,
                                bool fill_pool) {
  constexpr int kJobs = 10;
  Gate gate;
  std::atomic<int> resumed = 0;
  std::vector<Promise<void>> replies(kJobs);
  std::vector<Future<void>> jobs;
  Rig rig(site, 1, {.queue_capacity = 2}, overload);
  for (Promise<void>& reply : replies) {
    jobs.push_back(rig.executor.Submit([&]() -> Future<void> {
      Future<void> replied = reply.GetFuture();
      EXPECT_TRUE((co_await replied).ok());
      EXPECT_TRUE(rig.pool->WorkerIndex().has_value());
      co_await ResumeOn(rig.executor);
      ++resumed;
    }));
    rig.AwaitSuspended(std::ssize(jobs));
  }

  const Executor full = fill_pool ? Executor(*rig.pool) : rig.executor;
  Occupy(full, gate, 1);
  Fill(full);
  rig.shedding = true;
  for (Promise<void>& reply : replies) reply.Set();
  if (overload != Overload::kBlock) {
    for (int i = 0; i < 2 * kJobs; ++i) full.Execute(Nothing).IgnoreError();
  }
  EXPECT_EQ(resumed, 0);
  gate.Open();
  for (Future<void>& job : jobs) EXPECT_OK(job.Get());
  EXPECT_EQ(resumed, kJobs);
}

TEST_P(EverySite, ResumptionIsNeverRefusedShedEvictedOrHeldUp) {
  for (const Overload overload :
       {Overload::kBlock, Overload::kAbort, Overload::kDiscard,
        Overload::kDiscardOldest, Overload::kCallerRuns, Overload::kShed}) {
    SCOPED_TRACE(static_cast<int>(overload));
    ExpectResumesUnderOverload(GetParam(), overload, /*fill_pool=*/true);
    if (GetParam().on_strand) {
      ExpectResumesUnderOverload(GetParam(), overload, /*fill_pool=*/false);
    }
  }
}

Future<void> MoveTo(Executor executor) { co_await ResumeOn(executor); }

TEST_P(EverySite, OnlyTheFirstMoveOfACoroutineMeetsThePolicy) {
  Gate gate;
  Rig rig(GetParam(), 1, {.queue_capacity = 1}, Overload::kAbort);
  Occupy(rig.executor, gate, 1);
  Fill(rig.executor);
  EXPECT_EQ(CodeOf(MoveTo(rig.executor).Get()), Code::kResourceExhausted);
  Future<void> admitted =
      rig.other_timers.Submit([&] { return MoveTo(rig.executor); });
  EXPECT_OK(rig.other_timers.Submit(Nothing).Get());
  gate.Open();
  EXPECT_OK(admitted.Get());
}

TEST_P(EveryPool, JobKeepsItsNameAcrossSuspensions) {
  Promise<void> reply;
  Rig rig(GetParam(), 1);
  const auto running_name = [&] { return rig.pool->Snapshot().at(0).name; };
  Future<void> job = rig.executor.Submit(
      [&]() -> Future<void> {
        Future<void> replied = reply.GetFuture();
        EXPECT_TRUE((co_await replied).ok());
        EXPECT_EQ(running_name(), "search");
        co_await ResumeOn(rig.executor);
        EXPECT_EQ(running_name(), "search");
      },
      {.name = "search"});
  rig.AwaitSuspended(1);
  reply.Set();
  EXPECT_OK(job.Get());
}

TEST_P(EverySite, JobKeepsItsContextWhoeverWakesIt) {
  Promise<void> reply;
  Rig rig(GetParam(), 2, {.context = CarryRequestId()});
  request_id = 1;
  Future<void> job = rig.executor.Submit([&]() -> Future<void> {
    Future<void> replied = Await(reply.GetFuture());
    EXPECT_TRUE((co_await replied).ok());
    EXPECT_EQ(request_id, 1);
    co_await Sleep(rig.timers, kMoment);
    EXPECT_EQ(request_id, 1);
    co_await ResumeOn(rig.executor);
    EXPECT_EQ(request_id, 1);
  });
  rig.AwaitSuspended(1);
  request_id = 2;
  EXPECT_OK(rig.executor
                .Submit([&] {
                  reply.Set();
                  EXPECT_EQ(request_id, 2);
                })
                .Get());
  EXPECT_OK(job.Get());
  request_id = 0;
}

Future<int> RequestIdAfter(Future<void> future) {
  EXPECT_TRUE((co_await future).ok());
  co_return request_id;
}

TEST_P(EverySite, CoroutineWithNoExecutorNeverTakesItsWakersContext) {
  Promise<void> reply;
  Rig rig(GetParam(), 1, {.context = CarryRequestId()});
  request_id = 1;
  Future<int> seen = RequestIdAfter(reply.GetFuture());
  request_id = 2;
  EXPECT_OK(rig.executor.Submit([&] { reply.Set(); }).Get());
  EXPECT_NE(seen.Get().value(), 2);
  request_id = 0;
}

Future<void> AwaitBoth(Future<void> first, Future<void> second) {
  EXPECT_TRUE((co_await first).ok());
  EXPECT_TRUE((co_await second).ok());
}

TEST_P(EverySite, CoroutineDoesNotJoinTheExecutorThatWakesIt) {
  Gate gate;
  Promise<void> later;
  Future<void> coroutine;
  {
    Rig rig(GetParam(), 1);
    coroutine =
        AwaitBoth(rig.executor.Submit(gate.Passer()), later.GetFuture());
    gate.Open();
  }
  later.Set();
  EXPECT_TRUE(coroutine.IsReady());
  EXPECT_OK(coroutine.Get());
}

TEST_P(EveryParallelPool, JobKeepsItsStrandAcrossSuspensions) {
  Rig rig(GetParam(), 2);
  const Strand strand(rig.executor);
  Future<void> job = strand.Submit([&]() -> Future<void> {
    Future<void> child = Await(rig.executor.Submit(Nothing));
    EXPECT_TRUE((co_await child).ok());
    EXPECT_TRUE(IsOn(strand));
    co_await Sleep(rig.timers, kMoment);
    EXPECT_TRUE(IsOn(strand));
    co_await ResumeOn(rig.executor);
    EXPECT_FALSE(IsOn(strand));
  });
  EXPECT_OK(job.Get());
}

TEST_P(EveryParallelPool, TaskThatAStrandWaitsForDoesNotJoinTheStrand) {
  Rig rig(GetParam(), 1);
  const Strand strand(rig.executor);
  // On the strand, it could not go on until its waiter had returned.
  const auto sleeper = [&]() -> Future<void> {
    co_await Sleep(rig.timers, kMoment);
  };
  EXPECT_OK(
      strand.Submit([&] { return rig.executor.Submit(sleeper).Get(); }).Get());
  EXPECT_OK(strand
                .Submit([&] {
                  TaskGroup group(rig.executor);
                  group.Spawn(sleeper);
                  return group.Wait();
                })
                .Get());
}

void ExpectResumesByPriority(Pool& pool) {
  Gate gate;
  Log<std::string> order;
  Promise<void> low;
  Promise<void> high;
  const auto start = [&](Promise<void>& reply, const char* name,
                         Priority priority) {
    return pool.Submit(
        [&order, name, replied = reply.GetFuture()]() mutable -> Future<void> {
          EXPECT_TRUE((co_await replied).ok());
          order.Add(name);
        },
        {.priority = priority});
  };
  Future<void> last = start(low, "low", Priority::kLow);
  Future<void> first = start(high, "high", Priority::kHigh);
  AwaitTrue([&] { return pool.Stats().suspended == 2; });
  Occupy(pool, gate, 1);
  low.Set();
  EXPECT_OK(pool.Execute(order.Adder("normal")));
  high.Set();
  gate.Open();
  pool.Shutdown();
  EXPECT_OK(pool.AwaitTermination(kForever));
  EXPECT_THAT(order.items(), ElementsAre("high", "normal", "low"));
}

TEST(JobPriority, IsKeptAcrossSuspensions) {
  FixedPool<PriorityQueue> fixed(1);
  ExpectResumesByPriority(fixed);
  WorkStealingPool<PriorityQueue> stealing(1);
  ExpectResumesByPriority(stealing);
}

TEST(JobPriority, HoldsForWhatAStealingWorkerSubmits) {
  Log<std::string> order;
  {
    WorkStealingPool<PriorityQueue> pool(1);
    EXPECT_OK(pool.Execute([&] {
      const auto add = [&](const char* name, Priority priority) {
        EXPECT_OK(pool.Execute(order.Adder(name), {.priority = priority}));
      };
      add("low", Priority::kLow);
      add("high", Priority::kHigh);
      add("normal", Priority::kNormal);
      add("low", Priority::kLow);
    }));
  }
  EXPECT_THAT(order.items(), ElementsAre("high", "normal", "low", "low"));
}

TEST_P(EverySite, JobCountsAsSuspendedUntilItReallyEnds) {
  Promise<void> good;
  Promise<void> bad;
  Promise<void> returned;
  Rig rig(GetParam(), 1);
  Future<void> succeeds = SubmitAwait(rig.executor, Await(good.GetFuture()));
  Future<void> fails = SubmitAwait(rig.executor, bad.GetFuture());
  Future<void> forwards =
      rig.executor.Submit([&] { return returned.GetFuture(); });
  rig.AwaitSuspended(3);
  EXPECT_EQ(rig.executor.Stats().completed, 0);

  good.Set();
  bad.Set(FailWithDisk());
  returned.Set(FailWithDisk());
  EXPECT_OK(succeeds.Get());
  EXPECT_EQ(fails.Get(), FailWithDisk());
  EXPECT_EQ(forwards.Get(), FailWithDisk());
  EXPECT_THAT(rig.Drain(), IsEmpty());
  const PoolStats stats = rig.executor.Stats();
  EXPECT_EQ(stats.submitted, 3);
  EXPECT_EQ(stats.suspended, 0);
  EXPECT_EQ(stats.completed, 3);
  EXPECT_EQ(stats.failed, 2);
}

TEST_P(EverySite, ShutdownWaitsForASuspendedJob) {
  Promise<void> reply;
  Rig rig(GetParam(), 2);
  Future<void> job = rig.executor.Submit([&]() -> Future<void> {
    Future<void> replied = reply.GetFuture();
    EXPECT_TRUE((co_await replied).ok());
    Future<void> more = rig.executor.Submit(Nothing);
    EXPECT_TRUE((co_await more).ok());
  });
  rig.AwaitSuspended(1);
  rig.pool->Shutdown();
  EXPECT_EQ(CodeOf(rig.pool->AwaitTermination(absl::Milliseconds(2))),
            Code::kDeadlineExceeded);
  reply.Set();
  EXPECT_THAT(rig.Drain(), IsEmpty());
  EXPECT_TRUE(job.IsReady());
  EXPECT_OK(job.Get());
}

TEST_P(EverySite, DestructorWaitsForASuspendedJob) {
  Promise<void> reply;
  Rig rig(GetParam(), 2);
  const Executor pool = *rig.pool;
  Future<void> job = SubmitAwait(rig.executor, reply.GetFuture());
  rig.AwaitSuspended(1);
  std::jthread destroyer = RunUntilBlocked([&] {
    rig.pool.reset();
    EXPECT_TRUE(job.IsReady());
  });
  AwaitTrue([&] { return pool.state() != PoolState::kRunning; });
  reply.Set();
  destroyer.join();
  EXPECT_OK(job.Get());
}

TEST_P(EveryPool, DestructorEndsAJobThatSleepsOnThePoolsOwnTimer) {
  Rig rig(GetParam(), 1);
  if (!rig.has_own_timers) return;
  Future<void> job = rig.executor.Submit(
      [&]() -> Future<void> { co_await Sleep(rig.timers, absl::Hours(1)); });
  rig.AwaitSuspended(1);
  rig.pool.reset();
  EXPECT_TRUE(job.IsReady());
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
}

TEST(ManualJobs, AreCountedAndWaitedForByTheDestructor) {
  Promise<void> reply;
  Future<void> job;
  std::jthread replier;
  {
    ManualExecutor executor;
    job = SubmitAwait(executor, reply.GetFuture());
    executor.RunUntilIdle();
    EXPECT_EQ(executor.Stats().suspended, 1);
    EXPECT_EQ(executor.Stats().completed, 0);
    replier = std::jthread([&reply, handle = Executor(executor)] {
      AwaitTrue([&] { return handle.state() != PoolState::kRunning; });
      reply.Set();
    });
  }
  EXPECT_TRUE(job.IsReady());
  EXPECT_OK(job.Get());
}

TEST_P(EverySite, ShutdownNowCancelsSuspendedJobs) {
  Promise<void> awaited;
  Promise<void> returned;
  Rig rig(GetParam(), 2);
  Future<void> coroutine = SubmitAwait(rig.executor, awaited.GetFuture());
  Future<void> forwards =
      rig.executor.Submit([&] { return returned.GetFuture(); });
  rig.AwaitSuspended(2);
  EXPECT_TRUE(rig.pool->ShutdownNow().empty());
  EXPECT_OK(rig.pool->AwaitTermination(kForever));
  EXPECT_EQ(CodeOf(coroutine.Get()), Code::kCancelled);
  EXPECT_EQ(CodeOf(forwards.Get()), Code::kCancelled);
  EXPECT_TRUE(awaited.stop_token().stop_requested());
  EXPECT_TRUE(returned.stop_token().stop_requested());
}

TEST_P(EveryPool, ShutdownNowHandsBackTheTasksOfStrandsInOrder) {
  for (const bool strand_is_running : {false, true}) {
    for (const bool nested : {false, true}) {
      Gate gate;
      Log<int> ran;
      Rig rig(GetParam(), 1, {.queue_capacity = 8});
      const Strand strand(nested ? Executor(Strand(rig.executor))
                                 : rig.executor);
      Occupy(strand_is_running ? Executor(strand) : rig.executor, gate, 1);
      for (int i = 0; i < 3; ++i) EXPECT_OK(strand.Execute(ran.Adder(i)));
      std::vector<Task> left = rig.pool->ShutdownNow();
      gate.Open();
      EXPECT_THAT(rig.Drain(), IsEmpty());
      EXPECT_EQ(left.size(), size_t{3});
      EXPECT_TRUE(ran.items().empty());
      for (Task& task : left) task();
      EXPECT_THAT(ran.items(), ElementsAre(0, 1, 2));
    }
  }
}

TEST_P(EverySite, HandedBackTaskDoesNotKeepARunningOneWaiting) {
  Gate gate;
  Rig rig(GetParam(), 1);
  Future<void> parent = rig.pool->Submit([&] {
    Future<void> child = rig.executor.Submit(Nothing);
    Future<void> chain = rig.executor.Submit(Nothing).Then(*rig.pool, Nothing);
    TaskGroup group(rig.executor);
    group.Spawn(Nothing);
    gate.Pass();
    EXPECT_EQ(CodeOf(child.Get()), Code::kCancelled);
    EXPECT_EQ(CodeOf(chain.Get()), Code::kCancelled);
    EXPECT_EQ(CodeOf(group.Wait()), Code::kCancelled);
  });
  gate.AwaitArrivals(1);
  const std::vector<Task> kept = rig.pool->ShutdownNow();
  gate.Open();
  EXPECT_OK(rig.pool->AwaitTermination(kForever));
  EXPECT_OK(parent.Get());
}

TEST(HandedBackTask, DoesNotKeepAManualExecutorsTaskWaiting) {
  FixedPool<> paused(1);
  paused.Pause();
  Future<void> child = paused.Submit(Nothing);
  const std::vector<Task> kept = paused.ShutdownNow();
  ManualExecutor executor;
  ASSERT_OK(executor.Execute(
      [&] { EXPECT_EQ(CodeOf(child.Get()), Code::kCancelled); }));
  EXPECT_EQ(executor.RunUntilIdle(), 1);
}

TEST(HandedBackTask, DoesNotKeepATaskThatItsCallerRunsWaiting) {
  Gate gate;
  FixedPool<CallerRuns> pool(1, {.queue_capacity = 1});
  Occupy(pool, gate, 1);
  Future<void> child = pool.Submit(Nothing);
  std::vector<Task> kept;
  Future<void> parent = pool.Submit([&] {
    kept = pool.ShutdownNow();
    return CodeOf(child.Get()) == Code::kCancelled ? absl::OkStatus()
                                                   : FailWithDisk();
  });
  gate.Open();
  EXPECT_OK(parent.Get());
  EXPECT_EQ(kept.size(), 1);
}

TEST(HandedBackTask, IsNotCancelledByAWaiterOnceItHasBegun) {
  FixedPool<> paused(1);
  FixedPool<> other(1);
  paused.Pause();
  Promise<void> event;
  Future<void> job = paused.Submit([&] { return event.GetFuture(); });
  for (Task& task : paused.TakeQueued()) task();
  std::atomic<int> waiter = 0;
  Future<void> waited = other.Submit([&] {
    waiter = internal::ThisThreadId();
    return job.Get();
  });
  AwaitTrue([&] { return waiter != 0 && IsAsleep(waiter); });
  event.Set();
  EXPECT_OK(waited.Get());
}

TEST_P(EverySite, JobMayHoldTheLastReferenceToItsPool) {
  for (const bool coroutine : {false, true}) {
    for (const bool cancel : {false, true}) {
      Promise<void> reply;
      Rig rig(GetParam(), 2);
      const Executor pool = *rig.pool;
      Future<void> job = rig.executor.Submit(
          [&, owner = OnDestruction([&] { rig.pool.reset(); })] {
            return coroutine ? Await(reply.GetFuture()) : reply.GetFuture();
          });
      rig.AwaitSuspended(1);
      if (cancel) {
        job.Cancel();
      } else {
        reply.Set();
      }
      EXPECT_EQ(CodeOf(job.Get()), cancel ? Code::kCancelled : Code::kOk);
      EXPECT_TRUE(rig.pool == nullptr);
      AwaitTrue([&] { return pool.state() == PoolState::kTerminated; });
    }
  }
}

TEST_P(EveryParallelPool, DrainKeepsItsThreadsWhileAJobMayNeedThem) {
  Gate gate;
  Rig rig(GetParam(), 3);
  Future<void> job = rig.executor.Submit([&] {
    gate.Pass();
    for (int i = 0; i < 50; ++i) {
      // WaitFor runs nothing, so another worker has to take each task.
      EXPECT_TRUE(rig.executor.Submit(Nothing).WaitFor(kForever));
      AwaitTrue([&] { return rig.pool->Stats().active == 1; });
    }
  });
  gate.AwaitArrivals(1);
  rig.pool->Shutdown();
  gate.Open();
  EXPECT_THAT(rig.Drain(), IsEmpty());
  EXPECT_LE(rig.pool->Stats().threads_started, 2 * rig.threads);
}

}  // namespace
}  // namespace drover::testing
