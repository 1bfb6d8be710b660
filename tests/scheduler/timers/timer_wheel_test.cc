// The timer structure, in virtual time.

#include "drover/scheduler/internal/timers/timer_wheel.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <random>
#include <vector>

#include "drover/scheduler/internal/timers/timer.h"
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
        const auto victim =
            std::next(sorted.begin(),
                      static_cast<std::ptrdiff_t>(random() % sorted.size()));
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

// Few distinct deadlines, close together, give crowded slots and many ties.
// Timers come and go while those slots are part of the way down.
TEST(TimerWheel, KeepsOrderWhileCrowdedSlotsCascade) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const auto below = [&](Nanos bound) {
      return static_cast<Nanos>(random() % static_cast<uint64_t>(bound));
    };
    const Nanos grain = Nanos{1} << seed;
    Nanos now = below(kNever / 2);
    const Nanos crowd = now + 4'000 * grain;
    TimerWheel wheel;
    std::multimap<Nanos, TimerNode*> sorted;
    std::vector<TimerNode> nodes(8'000);
    const auto pop_first = [&] {
      return sorted.extract(sorted.begin()).mapped();
    };

    for (TimerNode& node : nodes) {
      node.set_deadline(std::max(now, crowd + below(60) * grain));
      sorted.emplace(node.deadline(), &node);
      wheel.Insert(node, now);
      const Nanos action = below(100);
      if (action < 5) {
        const auto victim = sorted.lower_bound(node.deadline());
        wheel.Remove(*sorted.extract(victim).mapped());
      } else if (action == 5) {
        ASSERT_EQ(wheel.PopEarliest(), pop_first());
      } else if (action < 8) {
        wheel.CascadeAhead(now);
      } else if (action < 30) {
        if (TimerNode* const due = wheel.TryPopDue(now)) {
          ASSERT_LE(due->deadline(), now);
          ASSERT_EQ(due, pop_first());
        }
      }
      // The clock slows down as it nears the crowd, to stop on every level.
      now += below(std::max(crowd - now, 10 * grain) / 300 + 2);
      ASSERT_LE(wheel.next_deadline(),
                sorted.empty() ? kNever : sorted.begin()->first);
    }
    while (!sorted.empty()) ASSERT_EQ(wheel.PopDue(kNever), pop_first());
    EXPECT_EQ(wheel.next_work(), kNever);
  }
}

// Drives a wheel as a pool does, on a clock that only sleeps and moves advance.
class CrowdedWheel : public ::testing::Test {
 protected:
  static constexpr Nanos kMillisecond = 1'000'000;
  static constexpr Nanos kSecond = 1'000 * kMillisecond;
  static constexpr Nanos kMoveCost = 100;  // As if each missed the cache.
  static constexpr size_t kCrowd = 200'000;

  void InsertCrowd(Nanos delay, Nanos spread) {
    std::mt19937_64 random(1);
    for (TimerNode& node : crowd_) {
      node.set_deadline(
          now_ + delay +
          static_cast<Nanos>(random() % static_cast<uint64_t>(spread)));
      wheel_.Insert(node, now_);
    }
    EXPECT_EQ(wheel_.moves(), 0);
  }

  // Pops every timer, with a ticker among them, and returns the most that any
  // was late.
  Nanos RunWithTicker() {
    TimerNode ticker;
    ticker.set_deadline(now_);
    wheel_.Insert(ticker, now_);
    Nanos worst = 0;
    while (wheel_.size() > 0) {
      now_ = std::max(now_, wheel_.next_work());
      TimerNode* due = nullptr;
      Charge([&] { due = wheel_.TryPopDue(now_); });
      if (due != nullptr) worst = std::max(worst, now_ - due->deadline());
      if (due == &ticker && wheel_.size() > 0) {
        ticker.set_deadline(now_ + kMillisecond);
        wheel_.Insert(ticker, now_);
      }
      Charge([&] { wheel_.CascadeAhead(now_); });
    }
    return worst;
  }

  template <class Call>
  void Charge(Call call) {
    const int64_t before = wheel_.moves();
    call();
    const int64_t moves = wheel_.moves() - before;
    most_moves_ = std::max(most_moves_, moves);
    now_ += moves * kMoveCost;
  }

  Nanos now_ = 12'345 * kSecond;
  int64_t most_moves_ = 0;  // In one call.
  std::vector<TimerNode> crowd_{kCrowd};
  TimerWheel wheel_;
};

TEST_F(CrowdedWheel, NoTimerWaitsForTheCrowdToBeSorted) {
  InsertCrowd(5 * kSecond, 200 * kMillisecond);
  EXPECT_LT(RunWithTicker(), kMillisecond);
  EXPECT_LE(most_moves_, TimerWheel::kMaxMoves);
}

TEST_F(CrowdedWheel, CrowdMayArriveJustBeforeItIsDue) {
  InsertCrowd(kMillisecond, 200 * kMillisecond);
  EXPECT_LT(RunWithTicker(), kMillisecond);
  EXPECT_LE(most_moves_, TimerWheel::kMaxMoves);
}

TEST_F(CrowdedWheel, CallsStayShortWhenNobodyLookedInTime) {
  InsertCrowd(5 * kSecond, 200 * kMillisecond);
  now_ += 10 * kSecond;
  RunWithTicker();
  EXPECT_LE(most_moves_, TimerWheel::kMaxMoves);
}

TEST_F(CrowdedWheel, CrowdWithOneDeadlineNeverMoves) {
  InsertCrowd(5 * kSecond, 1);
  EXPECT_EQ(wheel_.next_work(), now_ + 5 * kSecond);
  for (TimerNode& node : crowd_) {
    ASSERT_EQ(wheel_.TryPopDue(now_ + 5 * kSecond), &node);
  }
  EXPECT_EQ(wheel_.moves(), 0);
}

TEST_F(CrowdedWheel, DistantOrCancelledCrowdWakesNobody) {
  TimerNode later;
  later.set_deadline(now_ + 10'000 * kSecond);
  wheel_.Insert(later, now_);
  InsertCrowd(600 * kSecond, kSecond);
  EXPECT_GT(wheel_.next_work(), now_ + 500 * kSecond);
  for (TimerNode& node : crowd_) wheel_.Remove(node);
  EXPECT_EQ(wheel_.next_work(), later.deadline());
  EXPECT_EQ(wheel_.moves(), 0);
}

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

TEST(NextTick, SkipsAnyStallInOneStepAndSaturates) {
  EXPECT_EQ(internal::NextTick(1, 2, kNever - 5, MissedTicks::kSkip),
            kNever - 4);
  EXPECT_EQ(internal::NextTick(5, kNever, 9, MissedTicks::kSkip), kNever);
}

}  // namespace
}  // namespace drover::testing
