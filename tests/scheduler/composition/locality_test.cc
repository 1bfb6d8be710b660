// The shortcuts that keep work on one worker: skipped yields, resumptions
// that skip the queue, standing aside, and a group's forks. None may keep other
// work from running.

#include <any>
#include <atomic>
#include <cstdint>
#include <functional>
#include <latch>
#include <memory>
#include <new>
#include <stop_token>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "drover/drover.h"
#include "tests/scheduler/composition/rig.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

// Enough turns for the pool to stop timing each of them.
constexpr int64_t kWarmUp = Reps(20'000);

struct Yielder {
  explicit Yielder(const Executor& executor)
      : job(executor.Submit([this, executor]() -> Future<void> {
          for (; !stop; ++turns) co_await ResumeOn(executor);
        })) {
    AwaitTrue([this] { return turns > kWarmUp; });
  }

  std::atomic<bool> stop = false;
  std::atomic<int64_t> turns = 0;
  Future<void> job;
};

TEST_P(EverySite, YieldLetsATaskOrATimerGoFirst) {
  Rig rig(GetParam(), /*wanted_threads=*/1);
  Yielder yielder(rig.executor);
  std::atomic<int64_t> ran_at = -1;
  Future<void> task =
      rig.executor.Submit([&] { ran_at = yielder.turns.load(); });
  const int64_t queued_by = yielder.turns;
  EXPECT_OK(task.Get());
  EXPECT_LE(ran_at, queued_by + 2);
  EXPECT_OK(rig.timers.Schedule(kMoment, [&] { yielder.stop = true; }).Get());
  EXPECT_OK(yielder.job.Get());
}

TEST_P(EverySite, YieldGoesBehindTheCoroutinesOwnTasks) {
  Rig rig(GetParam(), /*wanted_threads=*/1, {.queue_capacity = 16});
  int ran = 0;
  const auto job = [&]() -> Future<int> {
    for (int i = 0; i < 10; ++i)
      EXPECT_OK(rig.executor.Execute([&] { ++ran; }));
    int yields = 0;
    while (ran < 10) {
      co_await ResumeOn(rig.executor);
      ++yields;
    }
    co_return yields;
  };
  // On a stealing pool with timers, the two queues take turns.
  const bool takes_turns =
      std::string_view(GetParam().name) == "StealingTimers";
  EXPECT_LE(rig.executor.Submit(job).Get().value(), takes_turns ? 11 : 1);
}

TEST_P(EveryPool, YieldNoticesAPauseAndACancellation) {
  Rig rig(GetParam(), /*wanted_threads=*/1);
  Yielder yielder(rig.executor);
  rig.pool->Pause();
  const int64_t paused_by = yielder.turns;
  EXPECT_OK(rig.pool->AwaitIdle());
  EXPECT_LE(yielder.turns, paused_by + 2);
  rig.pool->Resume();
  AwaitTrue([&] { return yielder.turns > paused_by + 100; });
  yielder.job.Cancel();
  const int64_t cancelled_by = yielder.turns;
  EXPECT_EQ(CodeOf(yielder.job.Get()), Code::kCancelled);
  EXPECT_LE(yielder.turns, cancelled_by + 2);
}

TEST(Yield, StillStealsFromAWorkerThatIsStuck) {
  WorkStealingPool<> pool(2);
  Yielder yielder(pool);
  EXPECT_OK(pool.Submit([&] {
                  EXPECT_OK(pool.Execute([&] { yielder.stop = true; }));
                  AwaitTrue([&] { return yielder.stop.load(); });
                })
                .Get());
  EXPECT_OK(yielder.job.Get());
}

TEST(Resumption, GoesBehindTheTasksThatAreQueued) {
  FixedPool<> pool(1);
  int ran = 0;
  const auto job = [&]() -> Future<int> {
    co_await ResumeOn(pool);
    for (int i = 0; i < 100; ++i) {
      Future<void> awaited = pool.Submit([] {});
      EXPECT_OK(pool.Execute([&] { ++ran; }));
      co_await awaited;
      EXPECT_EQ(ran, i + 1);
    }
    co_return ran;
  };
  EXPECT_EQ(pool.Submit(job).Get().value(), 100);
}

TEST_P(EveryPool, ResumptionWaitsForThePauseOfItsInputToEnd) {
  Rig rig(GetParam(), /*wanted_threads=*/1);
  std::latch paused(1);
  std::atomic<bool> resumed = false;
  const auto pause = [&] {
    rig.pool->Pause();
    paused.count_down();
  };
  Future<void> job = rig.executor.Submit([&]() -> Future<void> {
    co_await rig.executor.Submit(pause);
    resumed = true;
  });
  paused.wait();
  EXPECT_OK(rig.pool->AwaitIdle());
  EXPECT_FALSE(resumed);
  rig.pool->Resume();
  EXPECT_OK(job.Get());
}

// The worker that completes the shared task wakes the coroutine, and then is
// stuck in the other reader's callback until the coroutine has gone on.
TEST_P(EveryParallelPool, ResumptionIsNotHeldUpByAnotherReader) {
  Rig rig(GetParam(), /*wanted_threads=*/2, {.core_threads = 2});
  std::latch may_end(1);
  std::latch resumed(1);
  const SharedFuture<void> shared =
      rig.executor.Submit([&] { may_end.wait(); }).Share();
  Future<void> job = rig.executor.Submit([&]() -> Future<void> {
    co_await shared;
    resumed.count_down();
  });
  AwaitTrue([&] { return rig.executor.Stats().suspended == 1; });
  shared.GetFuture().OnReady([&](const absl::Status&) { resumed.wait(); });
  may_end.count_down();
  EXPECT_OK(job.Get());
  EXPECT_OK(rig.pool->AwaitIdle());
}

// The tasks that come first shift the coroutine to each of the worker's steps.
TEST(Resumption, LeavesAForkItsTurn) {
  for (int earlier = 0; earlier < 8; ++earlier) {
    WorkStealingPool<> pool(1);
    for (int i = 0; i < earlier; ++i) EXPECT_OK(pool.Execute([] {}));
    bool ran = false;
    const auto job = [&]() -> Future<int> {
      Promise<void> started;
      const Future<void> fork = pool.Submit([&] { ran = true; });
      EXPECT_OK(pool.Execute([&] { started.Set(); }));
      co_await started.GetFuture();
      int rounds = 0;
      for (; !ran && rounds < 1'000; ++rounds) co_await pool.Submit(Nothing);
      co_return rounds;
    };
    EXPECT_LE(pool.Submit(job).Get().value(), 16);
  }
}

TEST(Resumption, DoesNotKeepTheIndexOfItsInput) {
  FixedPool<> pool(1);
  std::latch resumed(1);
  std::latch has_index(1);
  const auto take_index = [&] { EXPECT_EQ(pool.WorkerIndex(), 0); };
  const auto job = [&]() -> Future<void> {
    co_await pool.Submit(take_index);
    resumed.count_down();
    has_index.wait();
  };
  Future<void> done = pool.Submit(job);
  resumed.wait();
  EXPECT_OK(ParallelFor(pool, 0, 1, [&](int) { take_index(); }));
  has_index.count_down();
  EXPECT_OK(done.Get());
}

// The child moves to an executor that refuses it, and so ends on the worker.
// That worker then calls the backend's hook.
TEST(Resumption, IsNotHeldUpByAHookOfABackend) {
  struct Ended final : ExecutorBackend {
    explicit Ended(std::latch& awaited) : gate(awaited) {}
    void OnJobFinished() override { gate.wait(); }
    absl::Status TryPost(Task& /*task*/) override {
      return absl::UnavailableError("the loop has ended");
    }
    std::latch& gate;
  };
  std::latch resumed(1);
  Promise<void> go;
  FixedPool<> pool(2);
  const auto child = [&]() -> Future<void> {
    co_await go.GetFuture();
    const Executor ended = MakeExecutor(std::make_shared<Ended>(resumed));
    co_await ResumeOn(ended);
  };
  Future<void> job = pool.Submit([&]() -> Future<void> {
    const absl::Status status = co_await child();
    EXPECT_FALSE(status.ok());
    resumed.count_down();
  });
  AwaitTrue([&] { return pool.Stats().suspended == 1; });
  go.Set();
  EXPECT_OK(job.Get());
}

TEST(Coroutine, HoldsWhatAStolenBranchOfItsJoinHasStarted) {
  WorkStealingPool<> pool(3);
  std::latch stolen(1);
  std::latch started(1);
  std::atomic<bool> task_ended = false;
  Promise<void> never;
  const auto task = [&](const std::stop_token& stop) {
    started.count_down();
    AwaitTrue([&] { return stop.stop_requested(); });
    task_ended = true;
  };
  Future<void> job = pool.Submit([&]() -> Future<void> {
    Future<void> held;
    Join([&] { stolen.wait(); },
         [&] {
           held = pool.Submit(task);
           stolen.count_down();
         });
    co_await never.GetFuture();
  });
  started.wait();
  job.Cancel();
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
  EXPECT_TRUE(task_ended);
}

// A backlog of tiny tasks has a worker stand aside. Now and then the other gets
// one that cannot end until the next has run.
TEST_P(EveryParallelPool, TaskRunsAlthoughTheQuickWorkerHasGotStuck) {
  constexpr int64_t kStretch = 2'000;
  constexpr int kStretches = 20;
  std::atomic<int> released = 0;
  Rig rig(GetParam(), /*wanted_threads=*/2,
          {.core_threads = 2, .queue_capacity = kStretches * (kStretch + 2)});
  rig.pool->Pause();
  for (int stretch = 0; stretch < kStretches; ++stretch) {
    for (int i = 0; i < kStretch; ++i) ASSERT_OK(rig.executor.Execute(Nothing));
    ASSERT_OK(rig.executor.Execute([&released, stretch] {
      AwaitTrue([&] { return released > stretch; });
    }));
    ASSERT_OK(rig.executor.Execute([&] { ++released; }));
  }
  rig.pool->Resume();
  EXPECT_OK(rig.pool->AwaitIdle());
  EXPECT_EQ(released, kStretches);
}

TEST_P(EveryParallelPool, JobRunsAlthoughItsQuickWakerHasGotStuck) {
  Channel<int64_t> there(1);
  Channel<int64_t> back(1);
  std::atomic<int64_t> received = 0;
  Rig rig(GetParam(), /*wanted_threads=*/2);
  Future<void> echo = rig.executor.Submit([&]() -> Future<void> {
    while ((co_await there.Receive()).ok()) co_await back.Send(++received);
  });
  Future<void> caller = rig.executor.Submit([&]() -> Future<void> {
    for (int64_t i = 1; i <= kWarmUp; ++i) {
      co_await there.Send(i);
      if (i % 500 == 0) AwaitTrue([&] { return received == i; });
      co_await back.Receive();
    }
    there.Close();
  });
  EXPECT_OK(caller.Get());
  EXPECT_OK(echo.Get());
  EXPECT_EQ(received, kWarmUp);
}

TEST_P(EveryParallelPool, TasksOfAGroupMeetAfterManyTinyOnes) {
  Rig rig(GetParam(), /*wanted_threads=*/2,
          {.core_threads = 2, .queue_capacity = 8});
  const auto run = [&] {
    for (int i = 0; i < Reps(2'000); ++i) {
      std::latch both_in(2);
      TaskGroup group(rig.executor);
      for (int task = 0; task < 2; ++task) {
        group.Spawn([&] {
          if (i % 50 == 49) both_in.arrive_and_wait();
        });
      }
      ASSERT_OK(group.Wait());
    }
  };
  EXPECT_OK(rig.executor.Submit(run).Get());
}

TEST(GroupForks, EndlessChainLetsAnOlderTaskEndIt) {
  WorkStealingPool<> pool(1);
  const auto run = [&] {
    bool stop = false;
    std::function<void()> link;
    TaskGroup group(pool);
    link = [&] {
      if (!stop) group.Spawn([&] { link(); });
    };
    group.Spawn([&] { stop = true; });
    link();
    return group.Wait();
  };
  EXPECT_OK(pool.Submit(run).Get());
}

// The maker is stuck in the first task, so the other worker has the chain.
TEST(GroupForks, EndlessChainOnAThiefLetsAnOlderTaskEndIt) {
  WorkStealingPool<> pool(2);
  const auto run = [&] {
    std::atomic<bool> maker_waits = false;
    std::atomic<bool> stop = false;
    std::function<void()> link;
    TaskGroup group(pool);
    link = [&] {
      if (!stop) group.Spawn([&] { link(); });
    };
    group.Spawn([&] {
      AwaitTrue([&] { return maker_waits.load(); });
      group.Spawn([&] { stop = true; });
      link();
    });
    group.Spawn([&] {
      maker_waits = true;
      AwaitTrue([&] { return stop.load(); });
    });
    return group.Wait();
  };
  EXPECT_OK(pool.Submit(run).Get());
}

TEST(GroupForks, InterleavedGroupsEachWaitOnlyForTheirOwn) {
  WorkStealingPool<> pool(1);
  constexpr int kEach = 1'500;  // That is more than a worker keeps as forks.
  const auto run = [&] {
    int firsts = 0;
    int seconds = 0;
    TaskGroup first(pool);
    TaskGroup second(pool);
    for (int i = 0; i < kEach; ++i) {
      first.Spawn([&] { ++firsts; });
      second.Spawn([&] { ++seconds; });
    }
    EXPECT_OK(first.Wait());
    EXPECT_EQ(firsts, kEach);
    EXPECT_EQ(seconds, 0);
    EXPECT_OK(second.Wait());
    EXPECT_EQ(seconds, kEach);
  };
  EXPECT_OK(pool.Submit(run).Get());
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_EQ(pool.Stats().completed, 2 * kEach + 1);
}

TEST(TaskGroup, DestroysATaskWhoseContextCannotBeCaptured) {
  const FixedPool<> pool(
      1, {.context = {.capture = []() -> std::any { throw std::bad_alloc(); },
                      .install = [](const std::any& /*context*/) {}}});
  const auto held = std::make_shared<int>();
  TaskGroup group(pool);
  EXPECT_THROW(group.Spawn([held] {}), std::bad_alloc);
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_OK(group.Wait());
}

TEST_P(EveryPool, GroupMayOutliveTheGroupTaskThatMadeIt) {
  Rig rig(GetParam(), /*wanted_threads=*/2);
  std::vector<std::unique_ptr<TaskGroup>> inner(2);
  {
    TaskGroup outer(rig.executor);
    outer.Spawn([&] {
      for (auto& group : inner)
        group = std::make_unique<TaskGroup>(rig.executor);
    });
  }
  for (auto& group : inner) {
    group->Spawn(FailWithDisk);
    EXPECT_EQ(group->Wait(), FailWithDisk());
    group.reset();
  }
}

}  // namespace
}  // namespace drover::testing
