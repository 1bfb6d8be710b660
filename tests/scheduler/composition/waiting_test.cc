// What a waiting thread runs and leaves alone, and how much stack it takes.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "drover/runtime/internal/os/process.h"
#include "tests/scheduler/composition/rig.h"

namespace drover::testing {
namespace {

// In these tests the slow task stays at its gate until the waiter has returned,
// so a waiter that ran the task itself would hang.

TEST_P(EveryParallelPool, TimeoutIsPromptOnAWorker) {
  for (const bool on_strand : {false, true}) {
    Gate slow;
    ManualExecutor clock;
    Rig rig(GetParam(), 1);
    const Executor target =
        on_strand ? Executor(Strand(rig.executor)) : rig.executor;
    Future<void> waiter = rig.executor.Submit([&] {
      return WithTimeout(clock, target.Submit(slow.Passer()), absl::Seconds(1))
          .Get();
    });
    slow.AwaitArrivals(1);
    clock.AdvanceBy(absl::Seconds(1));
    EXPECT_EQ(CodeOf(waiter.Get()), Code::kDeadlineExceeded);
    slow.Open();
  }
}

TEST_P(EveryParallelPool, TimeoutInRealTimeIsPromptInAGroup) {
  Gate slow;
  Rig rig(GetParam(), 1);
  Future<void> waiter = rig.executor.Submit([&] {
    TaskGroup group(rig.executor);
    group.Spawn([&] {
      return WithTimeout(rig.timers, rig.executor.Submit(slow.Passer()),
                         absl::Milliseconds(5));
    });
    return group.Wait();
  });
  EXPECT_EQ(CodeOf(waiter.Get()), Code::kDeadlineExceeded);
  slow.Open();
}

TEST_P(EveryParallelPool, WhenAnyAndInCompletionOrderArePromptOnAWorker) {
  for (const bool in_order : {false, true}) {
    Gate slow;
    Promise<void> fast;
    Rig rig(GetParam(), 1);
    Future<void> waiter = rig.executor.Submit([&] {
      std::vector<Future<void>> inputs;
      inputs.push_back(rig.executor.Submit(slow.Passer()));
      inputs.push_back(fast.GetFuture());
      return in_order ? InCompletionOrder(std::move(inputs))[0].Get().status()
                      : WhenAny(std::move(inputs)).Get();
    });
    slow.AwaitArrivals(1);
    fast.Set();
    EXPECT_OK(waiter.Get());
    slow.Open();
  }
}

TEST_P(EveryParallelPool, WaiterRunsNoUnrelatedTask) {
  std::atomic<bool> waiting = false;
  Rig rig(GetParam(), 1);
  Future<void> waiter = rig.executor.Submit([&] {
    waiting = true;
    const Strand strand(rig.executor);
    const auto unrelated = [&] { EXPECT_FALSE(waiting); };
    EXPECT_OK(rig.executor.Execute(unrelated));
    Future<void> awaited = SubmitAwait(rig.executor, strand.Submit(Nothing));
    EXPECT_OK(rig.executor.Execute(unrelated));
    EXPECT_OK(strand.Execute(unrelated));
    EXPECT_OK(awaited.Get());
    waiting = false;
  });
  EXPECT_OK(waiter.Get());
}

TEST_P(EveryParallelPool, CallerWorksOnItsLoopWhileAllWorkersAreStuck) {
  Gate gate;
  Rig rig(GetParam(), 2, {.queue_capacity = 1});
  Occupy(rig.executor, gate, 2);
  for (const bool full : {false, true}) {
    if (full) Fill(rig.executor);
    int64_t sum = 0;
    EXPECT_OK(ParallelFor(rig.executor, 0, 100, [&](int64_t i) { sum += i; }));
    EXPECT_EQ(sum, 4950);
  }
  gate.Open();
}

TEST_P(EveryPool, LoopOnAStrandEndsBeforeItReturnsToTheOnlyWorker) {
  int items = 0;
  Rig rig(GetParam(), 1);
  const Strand strand(rig.executor);
  Future<int> seen = rig.executor.Submit([&] {
    EXPECT_OK(ParallelFor(strand, 0, 10, [&](int64_t /*i*/) { ++items; }));
    return items;
  });
  EXPECT_EQ(seen.Get().value(), 10);
}

// Scratch space for a pool of two threads, which notices if it is misused.
class Scratch {
 public:
  static constexpr int kThreads = 2;

  void Use(const Executor& executor) {
    const int index = executor.WorkerIndex().value_or(-1);
    ASSERT_TRUE(index >= 0 && index < kThreads) << index;
    std::atomic<bool>& in_use = in_use_[static_cast<size_t>(index)];
    EXPECT_FALSE(in_use.exchange(true));
    std::this_thread::yield();
    in_use = false;
  }

 private:
  std::array<std::atomic<bool>, kThreads> in_use_ = {};
};

TEST_P(EveryParallelPool, LoopCallersShareTheWorkersIndices) {
  Scratch scratch;
  Rig rig(GetParam(), Scratch::kThreads);
  std::array<std::jthread, 3> callers;
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      EXPECT_OK(ParallelFor(rig.executor, 0, 50,
                            [&](int64_t /*i*/) { scratch.Use(rig.executor); }));
      EXPECT_FALSE(rig.executor.WorkerIndex().has_value());
    });
  }
}

TEST_P(EveryParallelPool, SpareThreadsShareTheWorkersIndices) {
  Scratch scratch;
  Gate gate;
  Rig rig(GetParam(), Scratch::kThreads);
  const auto use = [&] { scratch.Use(rig.executor); };
  TaskGroup group(rig.executor);
  for (int i = 0; i < rig.threads; ++i) {
    group.Spawn([&] {
      gate.Pass();
      for (int round = 0; round < 10; ++round) {
        use();
        EXPECT_OK(WhenAny(rig.executor.Submit(use)).Get());
      }
    });
  }
  gate.AwaitArrivals(rig.threads);
  gate.Open();
  EXPECT_OK(group.Wait());
  EXPECT_GT(rig.pool->Stats().threads_started, rig.threads);
}

TEST_P(EverySite, LoopBodiesRunInTheirCallersContext) {
  Rig rig(GetParam(), 2, {.context = CarryRequestId()});
  const auto loop = [&] {
    // Each item waits for the other, so they are on different threads.
    Gate both;
    both.Open();
    const int items = GetParam().on_strand ? 1 : rig.threads;
    return ParallelFor(rig.executor, 0, items, [&](int64_t /*i*/) {
      both.Pass();
      both.AwaitArrivals(items);
      EXPECT_EQ(request_id, 7);
    });
  };
  request_id = 7;
  EXPECT_OK(rig.executor.Submit(loop).Get());
  rig.AwaitSuspended(0);
  // With no queue, a helper is refused unless a worker is already idle.
  if (rig.pool->options().queue_capacity > 0) {
    EXPECT_OK(loop());
  }
  request_id = 0;
}

TEST(StolenBranch, RunsInItsCallersContextAndLeavesNoneBehind) {
  Gate stolen;
  Log<int> at_exit;
  {
    WorkStealingPool<> pool(
        2, {.thread = {.on_exit = [&] { at_exit.Add(request_id); }},
            .context = CarryRequestId()});
    pool.PrestartAll();
    request_id = 7;
    Future<void> joined = pool.Submit([&] {
      request_id = 8;
      Join(stolen.Passer(), [&] {
        EXPECT_EQ(request_id, 8);
        stolen.Open();
      });
    });
    request_id = 0;
    EXPECT_OK(joined.Get());
  }
  EXPECT_THAT(at_exit.items(), ElementsAre(0, 0));
}

// Each chain is far too long for a small stack to hold a frame for every link.
constexpr int kLinks = 5'000;
constexpr size_t kSmallStack = size_t{256} << 10;

PoolOptions SmallStacks() { return {.thread = {.stack_size = kSmallStack}}; }

Future<int> CountByGet(int depth) {
  if (depth == 0) co_return 0;
  co_return CountByGet(depth - 1).Get().value() + 1;
}

TEST_P(EveryParallelPool, CoroutinesThatBlockOnTheirChildrenTakeBoundedStack) {
  Rig rig(GetParam(), /*wanted_threads=*/2, SmallStacks());
  const auto count = [] { return CountByGet(Reps(kLinks)); };
  EXPECT_EQ(rig.executor.Submit(count).Get().value(), Reps(kLinks));
}

int GetThroughAChain(const Executor& executor) {
  Future<int> last = executor.Submit([] { return 0; });
  for (int i = 0; i < Reps(kLinks); ++i) {
    last = executor.Submit([before = std::move(last)]() mutable {
      return before.Get().value() + 1;
    });
  }
  return last.Get().value();
}

int NestGroups(const Executor& executor, int depth) {
  if (depth == 0) return 0;
  int below = 0;
  TaskGroup group(executor);
  group.Spawn([&] { below = NestGroups(executor, depth - 1); });
  EXPECT_OK(group.Wait());
  return below + 1;
}

void ExpectChainsFit(const Executor& executor) {
  EXPECT_EQ(GetThroughAChain(executor), Reps(kLinks));
  EXPECT_EQ(NestGroups(executor, Reps(kLinks)), Reps(kLinks));
}

TEST_P(EveryParallelPool, ChainsOfGetsAndGroupsTakeBoundedStack) {
  for (const int spares : {0, PoolOptions::kUnset}) {
    PoolOptions options = SmallStacks();
    options.max_spare_threads = spares;
    options.queue_capacity = int64_t{2} * kLinks;
    Rig rig(GetParam(), 1, options);
    EXPECT_OK(
        rig.executor.Submit([&] { ExpectChainsFit(rig.executor); }).Get());
  }
}

TEST(ManualWaiting, ChainsOfGetsAndGroupsTakeBoundedStack) {
  ThreadSpec spec;
  spec.stack_size = kSmallStack;
  absl::StatusOr<Thread> thread =
      Thread::Start(std::move(spec), [](const absl::Status& /*setup*/) {
        ManualExecutor executor;
        ExpectChainsFit(executor);
      });
  ASSERT_OK(thread.status());
  thread->Join();
}

TEST_P(EverySite, ChainOfCapturedPromisesTakesBoundedStack) {
  for (const bool broken : {false, true}) {
    Rig rig(GetParam(), 1, SmallStacks());
    Future<void> end = rig.pool->Submit([&] {
      Promise<void> first;
      Future<void> last = first.GetFuture();
      for (int i = 0; i < Reps(kLinks); ++i) {
        Promise<void> next;
        std::exchange(last, next.GetFuture())
            .Then(rig.executor,
                  [next = std::move(next)]() mutable { next.Set(); });
      }
      // Otherwise, each promise is destroyed with the task before it.
      if (!broken) first.Set();
      return last;
    });
    EXPECT_EQ(CodeOf(end.Get()), broken ? Code::kCancelled : Code::kOk);
  }
}

TEST_P(EverySite, ChainOfReturnedFuturesTakesBoundedStack) {
  for (const bool cancel : {false, true}) {
    Promise<void> first;
    Rig rig(GetParam(), 1, SmallStacks());
    Future<void> last = first.GetFuture();
    Future<void> built = rig.pool->Submit([&] {
      for (int i = 0; i < Reps(kLinks); ++i) {
        last = rig.executor.Submit(
            [before = std::move(last)]() mutable { return std::move(before); });
      }
    });
    EXPECT_OK(built.Get());
    rig.AwaitSuspended(Reps(kLinks));
    EXPECT_OK(
        rig.pool->Submit([&] { return cancel ? last.Cancel() : first.Set(); })
            .Get()
            .status());
    EXPECT_EQ(CodeOf(last.Get()), cancel ? Code::kCancelled : Code::kOk);
  }
}

// The worker follows each task to the strand's one turn, more often than a
// narrow reference count could hold.
TEST(LongStrand, OneWorkerMayWaitForAllItsTasks) {
  constexpr int kTasks = Reps(600'000);
  Gate gate;
  int ran = 0;
  std::atomic<int> waiter_id = 0;
  FixedPool<> pool(2);
  const Strand strand(pool, kUnbounded);
  Occupy(strand, gate, 1);
  std::vector<Future<void>> tasks;
  tasks.reserve(kTasks);
  for (int i = 0; i < kTasks; ++i) {
    tasks.push_back(strand.Submit([&] { ++ran; }));
  }
  Future<void> waiter = pool.Submit([&] {
    auto all = WhenAll(std::move(tasks));
    waiter_id = internal::ThisThreadId();
    return all.Get().status();
  });
  AwaitTrue([&] { return waiter_id != 0 && IsAsleep(waiter_id); });
  gate.Open();
  EXPECT_OK(waiter.Get());
  EXPECT_EQ(ran, kTasks);
}

TEST_P(EveryParallelPool, WorkerNeedsAnInputAfterTheFirstCompletionIsReady) {
  std::array<Promise<void>, 2> promises;
  Gate gate;
  Rig rig(GetParam(), 1);
  Future<void> waiter = rig.executor.Submit([&] {
    std::vector<Future<void>> inputs;
    inputs.push_back(promises[0].GetFuture());
    inputs.push_back(promises[1].GetFuture().Then(rig.executor, Nothing));
    auto all = WhenAll(InCompletionOrder(std::move(inputs)));
    gate.Pass();
    return all.Get().status();
  });
  gate.AwaitArrivals(1);
  gate.Open();
  for (Promise<void>& promise : promises) {
    // The test passes in any order. This makes the worker's sleep likely.
    absl::SleepFor(absl::Milliseconds(2));
    promise.Set();
  }
  EXPECT_OK(waiter.Get());
}

TEST(Waiting, InnerTimeoutFiresWhileTheSpareThreadIsBusy) {
  ScheduledPool<> pool(1);
  Future<void> waiter = pool.Submit([&] {
    Future<void> inner =
        WithTimeout(pool, pool.Submit(AwaitStop), absl::Milliseconds(5));
    return WithTimeout(pool, std::move(inner), absl::Hours(1)).Get();
  });
  EXPECT_TRUE(absl::IsDeadlineExceeded(waiter.Get()));
}

TEST(Waiting, TimeoutFiresWhileTheWorkersIndexIsLent) {
  ScheduledPool<> pool(1);
  Future<void> waiter = pool.Submit([&] {
    EXPECT_EQ(pool.WorkerIndex(), 0);
    Future<void> slow = pool.Submit([&](const std::stop_token& stop) {
      EXPECT_EQ(pool.WorkerIndex(), 0);
      AwaitStop(stop);
    });
    return WithTimeout(pool, std::move(slow), absl::Milliseconds(5)).Get();
  });
  EXPECT_TRUE(absl::IsDeadlineExceeded(waiter.Get()));
}

}  // namespace
}  // namespace drover::testing
