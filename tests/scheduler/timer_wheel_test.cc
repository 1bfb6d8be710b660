// The timer structure, in virtual time.

#include "drover/scheduler/internal/timer_wheel.h"

#include <cstdint>
#include <iterator>
#include <map>
#include <random>
#include <vector>

#include "drover/scheduler/internal/timer.h"
#include "gtest/gtest.h"

namespace drover::testing {
namespace {

using internal::kNever;
using internal::Nanos;
using internal::TimerNode;
using internal::TimerWheel;

TEST(TimerWheel, AgreesWithASortedList) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    // Of any magnitude up to 2^bits, so that there are ties and every level.
    const auto span = [&](uint64_t bits) {
      return static_cast<Nanos>(random() % (uint64_t{1} << random() % bits));
    };
    const uint64_t bits = 2 + seed % 52;
    TimerWheel wheel;
    std::multimap<Nanos, TimerNode*> sorted;  // Keeps ties in order.
    std::vector<TimerNode> nodes(1'000);
    Nanos now = span(62);
    const auto pop_first = [&] {
      return sorted.extract(sorted.begin()).mapped();
    };

    for (TimerNode& node : nodes) {
      node.set_deadline(random() % 50 == 0 ? kNever - 1 : now + span(bits));
      sorted.emplace(node.deadline(), &node);
      wheel.Insert(node, now);
      const uint64_t action = random() % 10;
      if (action < 2) {
        const auto victim = std::next(
            sorted.begin(), static_cast<int64_t>(random() % sorted.size()));
        wheel.Remove(*sorted.extract(victim).mapped());
      } else if (action == 2) {
        ASSERT_EQ(wheel.PopEarliest(), pop_first());
      } else if (action == 3) {
        now += span(bits);  // With nobody looking.
      } else if (action == 4) {
        now += span(bits);
        while (!sorted.empty() && sorted.begin()->first <= now) {
          ASSERT_EQ(wheel.PopDue(now), pop_first());
        }
        ASSERT_EQ(wheel.PopDue(now), nullptr);
        ASSERT_GT(wheel.next_deadline(), now);
      }
      ASSERT_EQ(wheel.size(), std::ssize(sorted));
      ASSERT_LE(wheel.next_deadline(),
                sorted.empty() ? kNever : sorted.begin()->first);
    }
    while (!sorted.empty()) ASSERT_EQ(wheel.PopDue(kNever), pop_first());
    EXPECT_EQ(wheel.next_deadline(), kNever);
  }
}

// T2
TEST(NextTick, StaysOnWholePeriodsForADay) {
  constexpr Nanos kOrigin = 12'345;
  constexpr Nanos kStep = 333'333'333;
  Nanos tick = kOrigin;
  for (int64_t i = 1; i <= int64_t{3} * 86'400; ++i) {
    tick = internal::NextTick(tick, kStep, tick + i * 7'919 % kStep,
                              MissedTicks::kSkip);
    ASSERT_EQ(tick, kOrigin + i * kStep);
  }
}

// T3
TEST(NextTick, SkipsAnyStallInOneStepAndSaturates) {
  EXPECT_EQ(internal::NextTick(1, 2, kNever - 5, MissedTicks::kSkip),
            kNever - 4);
  EXPECT_EQ(internal::NextTick(5, kNever, 9, MissedTicks::kSkip), kNever);
}

}  // namespace
}  // namespace drover::testing
