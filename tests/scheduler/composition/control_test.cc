// Post, AwaitIdle, Pause and TakeQueued, beside the other features.

#include <atomic>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

#include "tests/scheduler/composition/rig.h"

namespace drover::testing {
namespace {

// A cached pool would otherwise have no queue.
PoolOptions Roomy() { return {.queue_capacity = 100}; }

TEST_P(EverySite, PostedTaskPassesEveryPolicyAndRunsOnTheExecutor) {
  for (const Overload overload :
       {Overload::kBlock, Overload::kAbort, Overload::kDiscard,
        Overload::kDiscardOldest, Overload::kCallerRuns, Overload::kShed}) {
    Gate gate;
    std::atomic<int> ran = 0;
    Rig rig(GetParam(), 1, {.queue_capacity = 2}, overload);
    Occupy(rig.executor, gate, 1);
    const auto post = [&] {
      EXPECT_OK(
          rig.executor.Post([&] { ran += rig.executor.IsCurrent() ? 1 : 0; }));
    };
    post();
    Fill(rig.executor);
    for (int i = 0; i < 9; ++i) post();
    if (overload == Overload::kDiscardOldest) {
      for (int i = 0; i < 20; ++i) rig.executor.Execute(Nothing).IgnoreError();
    }
    rig.shedding = true;
    rig.pool->Shutdown();
    post();
    EXPECT_EQ(ran, 0);
    gate.Open();
    EXPECT_THAT(rig.Drain(), IsEmpty());
    EXPECT_EQ(ran, 11);
    EXPECT_EQ(CodeOf(rig.executor.Post(Nothing)), Code::kFailedPrecondition);
  }
}

TEST_P(EverySite, PostedTaskRunsAfterShutdownNow) {
  Log<int> ran;
  Rig rig(GetParam(), 1, Roomy());
  rig.pool->Pause();
  EXPECT_OK(rig.executor.Execute(ran.Adder(0)));
  EXPECT_OK(rig.executor.Post(ran.Adder(1)));
  EXPECT_EQ(rig.pool->ShutdownNow().size(), 1);
  EXPECT_EQ(CodeOf(rig.executor.Post(Nothing)), Code::kFailedPrecondition);
  rig.Drain();
  EXPECT_THAT(ran.items(), ElementsAre(1));
}

TEST_P(EverySite, AwaitIdleCoversDescendantsAndContinuations) {
  std::atomic<int> ran = 0;
  std::function<void(int)> spread;
  Rig rig(GetParam(), 2, Roomy());
  spread = [&](int depth) {
    ++ran;
    if (depth == 0) return;
    EXPECT_OK(rig.executor.Execute([&, depth] { spread(depth - 1); }));
    rig.executor.Submit(Nothing).Then(rig.executor,
                                      [&, depth] { spread(depth - 1); });
  };
  EXPECT_OK(rig.pool->AwaitIdle());
  for (int round = 1; round <= Reps(200); ++round) {
    spread(2);
    ASSERT_OK(rig.pool->AwaitIdle());
    ASSERT_EQ(ran, 7 * round);
  }
  EXPECT_EQ(rig.pool->state(), PoolState::kRunning);
}

TEST_P(EverySite, AwaitIdleWaitsForSuspendedJobsButNotForLaterTimers) {
  Promise<void> reply;
  Rig rig(GetParam(), 2, Roomy());
  rig.timers.Schedule(absl::Hours(1), Nothing);
  Future<void> job =
      rig.executor.Submit([&] { return reply.GetFuture(); }, {.name = "call"});
  rig.AwaitSuspended(1);
  EXPECT_THAT(MessageOf(rig.pool->AwaitIdle(kMoment)), HasSubstr("call"));
  EXPECT_EQ(
      CodeOf(rig.executor.Submit([&] { return rig.pool->AwaitIdle(); }).Get()),
      Code::kFailedPrecondition);
  const std::jthread waiter = RunUntilBlocked([&] {
    EXPECT_OK(rig.pool->AwaitIdle());
    EXPECT_TRUE(job.IsReady());
  });
  reply.Set();
}

TEST_P(EverySite, PausedPoolStartsNothingUntilResume) {
  for (const bool warm : {false, true}) {
    Log<int> ran;
    Promise<void> reply;
    Rig rig(GetParam(), 2, Roomy());
    Future<void> job = MakeReadyFuture();
    if (warm) {
      job = SubmitAwait(rig.executor, reply.GetFuture());
      rig.AwaitSuspended(1);
    }
    rig.pool->Pause();
    EXPECT_OK(rig.pool->AwaitIdle());
    reply.Set();
    for (int i = 0; i < 3; ++i) EXPECT_OK(rig.executor.Execute(ran.Adder(i)));
    if (rig.has_own_timers) rig.timers.Schedule(kNow, ran.Adder(3));
    EXPECT_OK(rig.pool->AwaitIdle());
    EXPECT_THAT(ran.items(), IsEmpty());
    EXPECT_EQ(job.IsReady(), !warm);
    rig.pool->Resume();
    EXPECT_OK(rig.pool->AwaitIdle());
    EXPECT_EQ(ran.items().size(), rig.has_own_timers ? 4 : 3);
    EXPECT_TRUE(job.IsReady());
  }
}

TEST_P(EveryParallelPool, RunningTaskOfAPausedPoolStillGetsWhatItWaitsFor) {
  Rig rig(GetParam(), 2, Roomy());
  EXPECT_OK(rig.executor
                .Submit([&] {
                  rig.pool->Pause();
                  EXPECT_OK(Strand(rig.executor).Submit(Nothing).Get());
                  EXPECT_OK(WhenAny(rig.executor.Submit(Nothing),
                                    rig.executor.Submit(Nothing))
                                .Get());
                  EXPECT_OK(rig.timers.Schedule(kMoment, Nothing).Get());
                  return ParallelFor(rig.executor, 0, 100, [](int64_t) {});
                })
                .Get());
  EXPECT_OK(ParallelFor(rig.executor, 0, 100, [](int64_t) {}));
}

TEST_P(EverySite, ShutdownEndsAPauseForGood) {
  Log<int> ran;
  Rig rig(GetParam(), 2, Roomy());
  rig.pool->Pause();
  EXPECT_OK(rig.executor.Execute([&] {
    rig.pool->Pause();
    return rig.executor.Execute(ran.Adder(1));
  }));
  rig.Drain();
  EXPECT_THAT(ran.items(), ElementsAre(1));
}

TEST_P(EverySite, TakeQueuedLeavesJobsTimersAndPostedTasks) {
  Log<int> ran;
  Promise<void> reply;
  Rig rig(GetParam(), 1, Roomy());
  Future<void> job = SubmitAwait(rig.executor, reply.GetFuture());
  rig.AwaitSuspended(1);
  rig.pool->Pause();
  EXPECT_OK(rig.pool->AwaitIdle());
  Future<void> timer = rig.timers.Schedule(kNow, Nothing);
  EXPECT_OK(rig.executor.Execute(ran.Adder(0)));
  reply.Set();
  Future<void> dropped = rig.executor.Submit(ran.Adder(1));
  EXPECT_OK(rig.executor.Post(ran.Adder(2)));

  std::vector<Task> tasks = rig.pool->TakeQueued();
  ASSERT_EQ(tasks.size(), 2);
  tasks.front()();
  tasks.clear();
  EXPECT_EQ(CodeOf(dropped.Get()), Code::kCancelled);
  EXPECT_OK(rig.executor.Execute(ran.Adder(3)));
  rig.pool->Resume();
  EXPECT_OK(rig.pool->AwaitIdle());
  EXPECT_OK(job.Get());
  EXPECT_OK(timer.Get());
  EXPECT_THAT(ran.items(), ElementsAre(0, 2, 3));
  EXPECT_EQ(rig.executor.Stats().handed_back, 2);
  EXPECT_EQ(rig.executor.Stats().queued, 0);
}

TEST_P(EveryPool, TakeQueuedLetsBlockedSubmittersIn) {
  Gate gate;
  Rig rig(GetParam(), 1, {.queue_capacity = 2});
  Occupy(rig.executor, gate, 1);
  Fill(rig.executor);
  std::jthread submitter =
      RunUntilBlocked([&] { EXPECT_OK(rig.executor.Execute(Nothing)); });
  EXPECT_EQ(rig.pool->TakeQueued().size(), 2);
  submitter.join();
  gate.Open();
}

TEST_P(EverySite, EachTaskRunsOrIsTakenOnceWhileThePoolIsPausedAndEmptied) {
  const int tasks = Reps(10'000);
  std::atomic<int> ran = 0;
  std::atomic<bool> done = false;
  // A strand that is full refuses a task, where a pool makes it wait.
  Rig rig(GetParam(), 2,
          {.queue_capacity = GetParam().on_strand ? 2 * tasks : 100});
  const std::jthread producer([&] {
    for (int i = 0; i < tasks; ++i) {
      EXPECT_OK(rig.executor.Execute(
          [&] { EXPECT_OK(rig.executor.Execute([&] { ++ran; })); }));
    }
    done = true;
  });
  while (!done) {
    rig.pool->Pause();
    std::vector<Task> taken = rig.pool->TakeQueued();
    rig.pool->Resume();
    for (Task& task : taken) task();
  }
  EXPECT_OK(rig.pool->AwaitIdle());
  EXPECT_EQ(ran, tasks);
}

Future<void> MoveOnto(Executor executor) { co_await ResumeOn(executor); }

TEST_P(EverySite, TakeQueuedLeavesACoroutineThatIsMovingIn) {
  Rig rig(GetParam(), 1, Roomy());
  rig.pool->Pause();
  Future<void> moved = MoveOnto(rig.executor);
  EXPECT_TRUE(rig.pool->TakeQueued().empty());
  rig.pool->Resume();
  EXPECT_OK(moved.Get());
}

// Holds a submitter in the middle of its submission.
struct SlowToStartAThread {
  absl::StatusOr<Thread> Start(ThreadSpec spec, Thread::Body body) const {
    gate->Pass();
    return Thread::Start(std::move(spec), std::move(body));
  }

  Gate* gate;
};

TEST(AwaitIdle, WaitsForATaskThatGotItsThreadBeforeAPause) {
  Gate gate;
  Log<int> ran;
  FixedPool<SlowToStartAThread> pool(1, {}, SlowToStartAThread{&gate});
  const std::jthread submitter([&] { EXPECT_OK(pool.Execute(ran.Adder(1))); });
  gate.AwaitArrivals(1);
  pool.Pause();
  EXPECT_EQ(CodeOf(pool.AwaitIdle(kNow)), Code::kDeadlineExceeded);
  gate.Open();
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_THAT(ran.items(), ElementsAre(1));
}

// Holds a submitter that has found the pool full, and then lets it in.
struct SlowToAdmit {
  absl::Status OnFull(Overflow& overflow) const {
    gate->Pass();
    return Block().OnFull(overflow);
  }

  Gate* gate;
};

TEST(AwaitIdle, WaitsForAStrandWhoseFirstSubmitterIsStillOnItsWay) {
  Gate busy;
  Gate admit;
  Log<int> ran;
  FixedPool<SlowToAdmit> pool(1, {.queue_capacity = 0}, SlowToAdmit{&admit});
  const Strand strand(pool);
  Occupy(pool, busy, 1);
  const std::jthread first([&] { strand.Execute(Nothing).IgnoreError(); });
  admit.AwaitArrivals(1);
  busy.Open();
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_OK(strand.Post(ran.Adder(1)));
  EXPECT_EQ(CodeOf(pool.AwaitIdle(kMoment)), Code::kDeadlineExceeded);
  pool.Shutdown();
  EXPECT_EQ(CodeOf(pool.AwaitTermination(kMoment)), Code::kDeadlineExceeded);
  admit.Open();
  EXPECT_OK(pool.AwaitTermination(kForever));
  EXPECT_THAT(ran.items(), ElementsAre(1));
}

}  // namespace
}  // namespace drover::testing
