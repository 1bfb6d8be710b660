// On every executor: bounds, and what happens at them.

#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <memory>
#include <thread>
#include <vector>

#include "tests/support/executor_suite.h"

namespace drover::testing {
namespace {

EXECUTOR_TEST(CapacityIsExact) {
  Gate gate;
  const int threads = subject.Threads(2);
  const auto pool = subject.Make(
      2, With::kAbort,
      {.name = "rpc", .core_threads = threads, .queue_capacity = 300});
  Occupy(*pool, gate, threads);
  for (int i = 0; i < 300; ++i) ASSERT_OK(pool->Execute(Nothing));
  const absl::Status refused = pool->Execute(Nothing);
  EXPECT_EQ(CodeOf(refused), Code::kResourceExhausted);
  EXPECT_THAT(MessageOf(refused), HasSubstr("pool \"rpc\" is full"));
  EXPECT_EQ(CodeOf(pool->Submit(Nothing).Get()), Code::kResourceExhausted);

  const PoolStats stats = pool->Stats();
  EXPECT_EQ(stats.active, threads);
  EXPECT_EQ(stats.queued, 300);
  EXPECT_EQ(stats.rejected, 2);
  EXPECT_EQ(stats.completed, 0);
  EXPECT_EQ(stats.submitted, threads + 302);

  gate.Open();
  AwaitTrue([&] { return pool->Stats().completed > 0; });
  EXPECT_OK(pool->Submit(Nothing).Get());
}

// A worker that has run part of a backlog holds none of the rest.
EXECUTOR_TEST(CapacityIsExactHalfwayThroughABacklog) {
  Gate first;
  Gate second;
  const auto pool = subject.MakeQueued(100, With::kAbort);
  Occupy(*pool, first, 1);
  for (int i = 1; i <= 100; ++i) {
    ASSERT_OK(pool->Execute(i == 10 ? Task(second.Passer()) : Task(Nothing)));
  }
  first.Open();
  second.AwaitArrivals(1);
  EXPECT_EQ(pool->Stats().queued, 90);
  int accepted = 0;
  while (pool->Execute(Nothing).ok()) ++accepted;
  EXPECT_EQ(accepted, 10);
  second.Open();
}

EXECUTOR_TEST(DiscardedTaskSettlesItsFuture) {
  Errors errors;
  Gate gate;
  const auto pool =
      subject.MakeQueued(0, With::kDiscard, {.on_error = errors.Handler()});
  Occupy(*pool, gate, 1);
  EXPECT_OK(pool->Execute([] { ADD_FAILURE(); }));
  EXPECT_TRUE(pool->Submit([] { ADD_FAILURE(); }).IsReady());
  EXPECT_EQ(CodeOf(pool->Submit(Nothing).Get()), Code::kResourceExhausted);
  EXPECT_EQ(pool->Stats().rejected, 3);
  EXPECT_THAT(errors.items(), IsEmpty());
  gate.Open();
}

EXECUTOR_TEST(EvictedTaskSettlesItsFuture) {
  Log<int> ran;
  Gate gate;
  const auto pool = subject.MakeQueued(2, With::kDiscardOldest);
  Occupy(*pool, gate, 1);
  Future<void> oldest = pool->Submit(ran.Adder(1));
  EXPECT_OK(pool->Execute(ran.Adder(2)));
  EXPECT_OK(pool->Execute(ran.Adder(3)));
  EXPECT_TRUE(oldest.IsReady());
  EXPECT_EQ(CodeOf(oldest.Get()), Code::kResourceExhausted);
  Future<void> newest = pool->Submit(ran.Adder(4));
  gate.Open();
  EXPECT_OK(newest.Get());
  EXPECT_THAT(ran.items(), ElementsAre(3, 4));
  EXPECT_EQ(pool->Stats().evicted, 2);
}

EXECUTOR_TEST(RecoveryFromAnEvictionEvictsNothing) {
  Gate gate;
  const auto pool = subject.MakeQueued(3, With::kDiscardOldest);
  Occupy(*pool, gate, 1);
  std::array<Future<void>, 4> tasks;
  for (Future<void>& task : tasks) {
    task = pool->Submit(Nothing).Recover(*pool, [](const absl::Status&) {});
  }
  EXPECT_EQ(pool->Stats().evicted, 1);
  gate.Open();
  for (Future<void>& task : tasks) EXPECT_OK(task.Get());
}

EXECUTOR_TEST(DiscardOldestWithNoQueueRefuses) {
  Gate gate;
  const auto pool = subject.MakeQueued(0, With::kDiscardOldest);
  Occupy(*pool, gate, 1);
  EXPECT_EQ(CodeOf(pool->Execute(Nothing)), Code::kResourceExhausted);
  gate.Open();
}

EXECUTOR_TEST(RefusalThatNobodyReadsGoesToTheHandler) {
  Errors errors;
  Gate gate;
  const auto pool =
      subject.MakeQueued(0, With::kAbort, {.on_error = errors.Handler()});
  Occupy(*pool, gate, 1);
  pool->Submit(Nothing);
  EXPECT_THAT(errors.items(), ElementsAre(HasSubstr("is full")));
  gate.Open();
}

EXECUTOR_TEST(ContinuationOnAFullOrDeadPoolFailsTheChain) {
  FixedPool<> other(1);
  Gate gate;
  auto pool = subject.MakeQueued(0, With::kAbort);
  const Executor handle = *pool;
  const auto run_chain = [&] {
    Gate start;
    Future<void> last = other.Submit(start.Passer())
                            .Then(handle, [] { ADD_FAILURE(); })
                            .Then(other, [] { ADD_FAILURE(); });
    start.Open();
    return CodeOf(last.Get());
  };
  Occupy(*pool, gate, 1);
  EXPECT_EQ(run_chain(), Code::kResourceExhausted);
  gate.Open();
  pool.reset();
  EXPECT_EQ(run_chain(), Code::kFailedPrecondition);
}

EXECUTOR_TEST(ContinuationDoesNotBlockTheWorkerThatPostsIt) {
  FixedPool<> other(1);
  Gate gate;
  Gate start;
  const auto pool = subject.MakeQueued(0);
  Occupy(*pool, gate, 1);
  Future<void> last = other.Submit(start.Passer()).Then(*pool, Nothing);
  start.Open();
  EXPECT_OK(other.Submit([&] { gate.Open(); }).Get());
  EXPECT_OK(last.Get());
}

EXECUTOR_TEST(TryExecuteLeavesARefusedTaskWithTheCaller) {
  for (const With policy :
       {With::kDefaults, With::kDiscard, With::kDiscardOldest}) {
    Gate gate;
    const auto pool = subject.MakeQueued(1, policy);
    Occupy(*pool, gate, 1);
    Future<void> queued = pool->Submit(Nothing);
    int served = 0;
    Task task = [&, request = std::make_unique<int>(5)] { served = *request; };
    EXPECT_EQ(CodeOf(pool->TryExecute(task)), Code::kResourceExhausted);
    pool->Shutdown();
    EXPECT_EQ(CodeOf(pool->TryExecute(task)), Code::kFailedPrecondition);
    task();
    EXPECT_EQ(served, 5);
    gate.Open();
    EXPECT_OK(queued.Get());
  }
}

EXECUTOR_TEST(WorkersSubmitToTheirOwnFullPool) {
  const int threads = subject.Threads(3);
  std::atomic<int> children = 0;
  std::latch all_in(threads);
  auto pool = subject.Make(3, With::kDefaults,
                           {.core_threads = threads, .queue_capacity = 1});
  const Executor handle = *pool;
  for (int i = 0; i < threads; ++i) {
    ASSERT_OK(pool->Execute([&] {
      all_in.arrive_and_wait();
      for (int j = 0; j < 100; ++j)
        EXPECT_OK(handle.Execute([&] { ++children; }));
    }));
  }
  pool.reset();
  EXPECT_EQ(children, 100 * threads);
}

EXECUTOR_TEST(PoolWithAFreeThreadNeverRefuses) {
  const auto unqueued = subject.MakeQueued(0, With::kAbort);
  for (int i = 0; i < Reps(10'000); ++i) {
    ASSERT_OK(unqueued->Submit(Nothing).Get());
  }

  const int threads = subject.Threads(5);
  const auto pool = subject.Make(
      5, With::kAbort, {.core_threads = threads, .queue_capacity = 1});
  EXPECT_EQ(pool->PrestartAll(), threads);
  for (int i = 0; i < Reps(2'000); ++i) {
    std::vector<Future<void>> burst(subject.serial ? 2 : 4);
    for (Future<void>& future : burst) future = pool->Submit(Nothing);
    for (Future<void>& future : burst) ASSERT_OK(future.Get());
  }
}

EXECUTOR_TEST(TaskThatItsWaiterRanGivesItsRoomBack) {
  if (subject.serial) GTEST_SKIP() << "a waiter runs nothing here";
  const auto pool = subject.MakeQueued(1, With::kAbort);
  EXPECT_OK(pool->Submit([&] {
                  for (int i = 0; i < 2'000; ++i) {
                    ASSERT_OK(pool->Submit(Nothing).Get());
                  }
                })
                .Get());
  EXPECT_EQ(pool->Stats().completed, 2'001);
  EXPECT_EQ(pool->Stats().queued, 0);
}

EXECUTOR_TEST(TaskThatItsWaiterRunsTakesNoRoom) {
  if (subject.serial) GTEST_SKIP() << "a waiter runs nothing here";
  const auto pool = subject.MakeQueued(1, With::kDiscardOldest);
  const std::function<absl::Status(int)> nest = [&](int depth) {
    return depth == 0 ? absl::OkStatus()
                      : pool->Submit([&] { return nest(depth - 1); }).Get();
  };
  EXPECT_OK(nest(5));
  EXPECT_EQ(pool->Stats().evicted, 0);
}

// The default bounds hold a producer back.
EXECUTOR_TEST(FastProducerIsHeldAtTheDefaultBound) {
  Gate gate;
  std::atomic<int64_t> submitted = 0;
  const auto pool = subject.Make(1);
  const int64_t capacity = pool->options().queue_capacity;
  ASSERT_LE(capacity, 65'536);
  Occupy(*pool, gate, 1);
  std::jthread producer([&] {
    while (submitted < capacity + 1'000) {
      ASSERT_OK(pool->Execute(Nothing));
      ++submitted;
    }
  });
  AwaitTrue([&] { return submitted >= capacity; });
  const std::jthread second =
      RunUntilBlocked([&] { EXPECT_OK(pool->Execute(Nothing)); });
  EXPECT_EQ(pool->Stats().queued, capacity);
  gate.Open();
  producer.join();
}

EXECUTOR_TEST(EachFreedSlotLetsOneBlockedSubmitterIn) {
  constexpr size_t kSubmitters = 5;
  std::array<Gate, kSubmitters + 1> gates;
  std::atomic<size_t> started = 0;
  const auto pool = subject.MakeQueued(0);
  const auto submit = [&] {
    EXPECT_OK(pool->Execute([&] { gates[started++].Pass(); }));
  };
  submit();
  gates[0].AwaitArrivals(1);
  std::array<std::jthread, kSubmitters> submitters;
  for (std::jthread& thread : submitters) thread = RunUntilBlocked(submit);
  for (Gate& gate : gates) {
    gate.AwaitArrivals(1);
    EXPECT_EQ(pool->Stats().queued, 0);
    gate.Open();
  }
  submitters = {};
  pool->Shutdown();
  EXPECT_OK(pool->AwaitTermination(kForever));
}

EXECUTOR_TEST(SubmissionThatHappensFirstStartsFirst) {
  constexpr int kTasks = Reps(2'000);
  std::vector<int> order;
  std::atomic<int> turn = 0;
  auto pool = subject.MakeQueued(kTasks);
  const auto take_turns = [&](int first) {
    for (int i = first; i < kTasks; i += 2) {
      AwaitTrue([&] { return turn == i; });
      EXPECT_OK(pool->Execute([&order, i] { order.push_back(i); }));
      ++turn;
    }
  };
  {
    const std::jthread other(take_turns, 1);
    take_turns(0);
  }
  pool.reset();
  EXPECT_EQ(std::ssize(order), kTasks);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

}  // namespace
}  // namespace drover::testing
