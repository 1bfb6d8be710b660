// The stealing deque.

#include "drover/queues/stealing_deque.h"

#include <algorithm>
#include <array>
#include <random>
#include <stop_token>
#include <thread>
#include <vector>

#include "tests/support/testing.h"

namespace drover::testing {
namespace {

TEST(StealingDeque, OwnerTakesTheNewestAndThievesTheOldest) {
  StealingDeque<int, 4> deque(/*shallow=*/2);
  std::array<int, 5> items = {};
  for (int lap = 0; lap < 3; ++lap) {
    for (size_t i = 0; i < 4; ++i) ASSERT_TRUE(deque.Push(&items[i]));
    EXPECT_FALSE(deque.Push(&items[4]));
    EXPECT_EQ(deque.StealIf([] { return false; }), nullptr);
    EXPECT_EQ(deque.Pop(), &items[3]);
    for (size_t i = 0; i < 3; ++i) EXPECT_EQ(deque.Steal(), &items[i]);
    EXPECT_TRUE(deque.empty());
    EXPECT_EQ(deque.Pop(), nullptr);
    EXPECT_EQ(deque.Steal(), nullptr);
  }
}

TEST(StealingDeque, EachItemIsTakenOnceThroughWrapAroundAndFullness) {
  StealingDeque<int, 8> deque(/*shallow=*/2);
  std::vector<int> taken(Reps(1'000'000));
  const auto take = [](int* item) { return item != nullptr && ++*item > 0; };
  {
    const auto steal = [&](const std::stop_token& stop) {
      while (!stop.stop_requested()) take(deque.Steal());
    };
    const std::array thieves = {std::jthread(steal), std::jthread(steal)};
    std::minstd_rand random(1);
    for (int& item : taken) {
      if (!deque.Push(&item)) take(&item);
      while (random() % 2 == 0) take(deque.Pop());
    }
    while (take(deque.Pop())) {
    }
  }
  EXPECT_EQ(std::ranges::count(taken, 1), std::ssize(taken));
}

}  // namespace
}  // namespace drover::testing
