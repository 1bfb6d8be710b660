// The behaviour that all four queues share.

#include "drover/queues/queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "drover/queues/boost_queue.h"
#include "drover/queues/lock_free_queue.h"
#include "drover/queues/mutex_queue.h"
#include "drover/queues/ring_queue.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

using Item = std::unique_ptr<int>;

template <class Q>
class EveryQueue : public ::testing::Test {
  static_assert(Queue<Q>);
};

// With blocks of two, most operations are at a block's edge.
using Queues =
    ::testing::Types<LockFreeQueue<Item>, LockFreeQueue<Item, 2>,
                     RingQueue<Item>, MutexQueue<Item>, BoostQueue<Item>>;
TYPED_TEST_SUITE(EveryQueue, Queues);

bool Push(auto& queue, int value) {
  return queue.TryPush(std::make_unique<int>(value));
}

// Returns the popped value, or -1 if the queue is empty.
int Pop(auto& queue) {
  const std::optional<Item> item = queue.TryPop();
  return item ? **item : -1;
}

TYPED_TEST(EveryQueue, IsFifoWithAnExactCapacityLapAfterLap) {
  for (const int capacity : {1, 2, 3, 8, 300}) {
    TypeParam queue(capacity);
    for (int lap = 0; lap < 5; ++lap) {
      EXPECT_TRUE(queue.empty());
      for (int i = 0; i < capacity; ++i) ASSERT_TRUE(Push(queue, i));
      EXPECT_FALSE(Push(queue, 0));
      EXPECT_FALSE(queue.empty());
      for (int i = 0; i < capacity; ++i) ASSERT_EQ(Pop(queue), i);
      EXPECT_EQ(Pop(queue), -1);
      ASSERT_TRUE(Push(queue, 7));
      ASSERT_EQ(Pop(queue), 7);
    }
  }
}

TYPED_TEST(EveryQueue, RefusedItemStaysWithTheCaller) {
  TypeParam queue(1);
  ASSERT_TRUE(Push(queue, 1));
  Item item = std::make_unique<int>(2);
  const auto refused = [&] { return !queue.TryPush(std::move(item)); };
  EXPECT_TRUE(refused());
  EXPECT_FALSE(queue.closed());
  queue.Close();
  EXPECT_TRUE(queue.closed());
  EXPECT_EQ(Pop(queue), 1);
  EXPECT_TRUE(refused());
  EXPECT_NE(item, nullptr);
}

// This test relies on the leak checker to notice items that are not destroyed.
TYPED_TEST(EveryQueue, DestroysTheItemsItStillHolds) {
  TypeParam queue(1'000);
  for (int i = 0; i < 1'000; ++i) ASSERT_TRUE(Push(queue, i));
  for (int i = 0; i < 300; ++i) ASSERT_EQ(Pop(queue), i);
}

TYPED_TEST(EveryQueue, DeliversEachItemOnceAndEachProducersInOrder) {
  constexpr int kThreads = 3;
  constexpr int kEach = Reps(30'000);
  TypeParam queue(37);
  std::vector<int> seen(size_t{kThreads} * kEach);
  std::vector<std::jthread> threads;
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&, t] {
      for (int i = t * kEach; i < (t + 1) * kEach; ++i) {
        AwaitTrue([&] { return Push(queue, i); });
      }
    });
    threads.emplace_back([&] {
      std::array<int, kThreads> latest = {};
      for (int i = 0; i < kEach; ++i) {
        int value = 0;
        AwaitTrue([&] { return (value = Pop(queue)) >= 0; });
        ++seen[static_cast<size_t>(value)];
        EXPECT_LE(
            std::exchange(latest[static_cast<size_t>(value / kEach)], value),
            value);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(std::ranges::count(seen, 1), std::ssize(seen));
}

// A peer that is halfway through must not make the queue look full or empty.
TYPED_TEST(EveryQueue, NeverFailsWhileThereIsRoomOrAnItem) {
  std::array<std::jthread, 4> threads;
  TypeParam queue(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < Reps(30'000); ++i) {
        ASSERT_TRUE(Push(queue, i));
        ASSERT_GE(Pop(queue), 0);
      }
    });
  }
  threads = {};
}

TYPED_TEST(EveryQueue, PushEitherPrecedesCloseOrFails) {
  for (int round = 0; round < Reps(400); ++round) {
    TypeParam queue(10'000);
    std::atomic<int> pushed = 0;
    int popped = 0;
    {
      const auto produce = [&] {
        while (Push(queue, 0)) ++pushed;
      };
      const std::array producers = {std::jthread(produce),
                                    std::jthread(produce)};
      AwaitTrue([&] { return pushed >= round % 10; });
      queue.Close();
      while (Pop(queue) >= 0) ++popped;
    }
    ASSERT_EQ(popped, pushed);
  }
}

TEST(RingQueueDeathTest, RefusesACapacityThatItCannotHave) {
  EXPECT_DEATH(RingQueue<int>{0}, "capacity");
  EXPECT_DEATH(RingQueue<int>{kUnbounded}, "capacity");
}

}  // namespace
}  // namespace drover::testing
