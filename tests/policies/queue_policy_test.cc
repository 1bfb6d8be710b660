// A pool's queue: priorities, and queues of the user's own.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "examples/policies/deadline_queue.h"
#include "examples/policies/fair_queue.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

TEST(PriorityQueue, HigherLanesGoFirstAndTheLowestStillGetsAShare) {
  Gate gate;
  std::vector<int> order;
  {
    FixedPool<PriorityQueue> pool(1);
    Occupy(pool, gate, 1);
    for (const Priority lane :
         {Priority::kLow, Priority::kNormal, Priority::kHigh}) {
      for (int i = 0; i < 300; ++i) {
        const int id = 1000 * static_cast<int>(lane) + i;
        ASSERT_OK(pool.Execute([&order, id] { order.push_back(id); },
                               {.priority = lane}));
      }
    }
    gate.Open();
  }
  ASSERT_EQ(order.size(), 900);
  EXPECT_EQ(order[0], 0);
  std::vector<int> next(3);
  for (size_t i = 0; i < order.size(); ++i) {
    if (i == 160) EXPECT_THAT(next, ElementsAre(120, 30, 10));
    ASSERT_EQ(next[static_cast<size_t>(order[i] / 1000)]++, order[i] % 1000);
  }
}

TEST(PriorityQueue, EvictionTakesFromTheLowestLane) {
  Gate gate;
  ThreadPool<PriorityQueue, DiscardOldest> pool(
      {.max_threads = 1, .queue_capacity = 2});
  Occupy(pool, gate, 1);
  Future<void> high = pool.Submit(Nothing, {.priority = Priority::kHigh});
  Future<void> low = pool.Submit(Nothing, {.priority = Priority::kLow});
  Future<void> normal = pool.Submit(Nothing);
  EXPECT_EQ(CodeOf(low.Get()), Code::kResourceExhausted);
  EXPECT_EQ(CodeOf(pool.Execute(Nothing, {.priority = Priority::kLow})),
            Code::kResourceExhausted);
  EXPECT_FALSE(normal.IsReady());
  EXPECT_EQ(pool.ShutdownNow().size(), 2);
  gate.Open();
}

// A queue of the user's own, which counts its pushes.
struct CountingQueue : MutexQueue<Task> {
  using MutexQueue::MutexQueue;

  bool TryPush(Task&& task) {
    ++pushes;
    return MutexQueue::TryPush(std::move(task));
  }

  static inline std::atomic<int> pushes = 0;
};

struct Renaming {
  absl::StatusOr<Thread> Start(ThreadSpec spec, Thread::Body body) const {
    spec.prefix = "mine";
    return Thread::Start(std::move(spec), std::move(body));
  }
};

template <class P>
void ExpectOwnQueueAndFactory() {
  CountingQueue::pushes = 0;
  P pool({.max_threads = 1});
  ASSERT_TRUE(pool.Prestart());
  EXPECT_EQ(pool.Submit(NameOfThisThread).Get().value(), "mine-0");
  EXPECT_EQ(CountingQueue::pushes, 1);
}

TEST(Policies, QueueAndFactoryOfTheUsersOwnInAnyOrder) {
  ExpectOwnQueueAndFactory<
      ThreadPool<CountingQueue, Block, KeepAll, GrowFirst, Renaming>>();
  ExpectOwnQueueAndFactory<
      ThreadPool<Renaming, GrowFirst, KeepAll, Block, CountingQueue>>();
  ExpectOwnQueueAndFactory<WorkStealingPool<Renaming, CountingQueue>>();
}

TaskOptions DueIn(int hours) { return {.timeout = absl::Hours(hours)}; }

// Leaves enough stale entries for the pool to clear them out several times.
void CancelMany(Pool& pool) {
  for (int i = 0; i < 1'024; ++i) pool.Submit(Nothing, DueIn(5)).Cancel();
}

TEST(DeadlineQueue, KeepsItsOrderWhileStaleEntriesAreClearedOut) {
  Log<int> order;
  FixedPool<DeadlineQueue> pool(1, {},
                                DeadlineQueue::Settings{absl::Minutes(150)});
  pool.Pause();
  for (const int hours : {9, 4, 2})
    EXPECT_OK(pool.Execute(order.Adder(hours), DueIn(hours)));
  CancelMany(pool);
  for (const int hours : {3, 1})
    EXPECT_OK(pool.Execute(order.Adder(hours), DueIn(hours)));
  EXPECT_OK(pool.Execute(order.Adder(0)));
  pool.Resume();
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_THAT(order.items(), ElementsAre(1, 2, 0, 3, 4, 9));
}

TEST(DeadlineQueue, OrdersAStealingWorkersOwnTasks) {
  Log<int> order;
  WorkStealingPool<DeadlineQueue> pool(1);
  EXPECT_OK(pool.Execute([&] {
    for (const int hours : {3, 1, 2})
      EXPECT_OK(pool.Execute(order.Adder(hours), DueIn(hours)));
  }));
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_THAT(order.items(), ElementsAre(1, 2, 3));
}

Future<void> AddAfter(Future<void> reply, Log<int>& order, int item) {
  const absl::Status status = co_await reply;
  if (status.ok()) order.Add(item);
}

TEST(DeadlineQueue, OrdersResumptionsContinuationsTimersAndGroupsTasks) {
  Log<int> order;
  ScheduledPool<DeadlineQueue> pool(1);
  Promise<void> reply;
  EXPECT_OK(pool.Execute([&] { return AddAfter(reply.GetFuture(), order, 4); },
                         DueIn(4)));
  AwaitTrue([&] { return pool.Stats().suspended == 1; });
  pool.Pause();
  EXPECT_OK(pool.AwaitIdle());
  reply.Set();
  pool.Schedule(kNow, order.Adder(3), DueIn(3));
  MakeReadyFuture().Then(pool, order.Adder(2), DueIn(2));
  TaskGroup group(pool);
  group.Spawn(order.Adder(1), DueIn(1));
  pool.Resume();
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_THAT(order.items(), ElementsAre(1, 2, 3, 4));
}

// Counts the entries that the pool has it remove.
struct CountingFairQueue : FairQueue {
  using FairQueue::FairQueue;

  void RemoveIf(bool (*predicate)(const Task&), std::vector<Task>& removed) {
    FairQueue::RemoveIf(predicate, removed);
    cleared += std::ssize(removed);
  }

  static inline std::atomic<int64_t> cleared = 0;
};

TEST(FairQueue, TenantsTakeTurnsByWeight) {
  std::string order;
  CountingFairQueue::cleared = 0;
  FixedPool<CountingFairQueue> pool(1, {}, FairQueue::Settings{{{'b', 2}}});
  pool.Pause();
  for (const char tenant : std::string("aaaaaabbbbc")) {
    EXPECT_OK(pool.Execute([&order, tenant] { order += tenant; },
                           {.tag = static_cast<uint64_t>(tenant)}));
  }
  CancelMany(pool);
  EXPECT_EQ(CountingFairQueue::cleared, 1'024);
  pool.Resume();
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_EQ(order, "abbcabbaaaa");
}

Future<void> AddTwice(Executor executor, std::string& order, char tenant) {
  order += tenant;
  co_await ResumeOn(executor);
  order += tenant;
}

TEST(FairQueue, SeesTheTagsOfStrandsAndOfPostedTasks) {
  std::string order;
  FixedPool<FairQueue> pool(1);
  pool.Pause();
  EXPECT_OK(pool.Post([&] { order += 'c'; }, {.tag = 'c'}));
  EXPECT_OK(
      Strand(pool, kUnbounded, {.tag = 'b'}).Execute([&] { order += 'b'; }));
  EXPECT_OK(
      pool.Execute([&] { return AddTwice(pool, order, 'a'); }, {.tag = 'a'}));
  EXPECT_OK(pool.Execute([&] { order += '0'; }));
  pool.Resume();
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_EQ(order, "abc0a");
}

}  // namespace
}  // namespace drover::testing
