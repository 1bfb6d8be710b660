// Join, and what is particular to the stealing pool.

#include <atomic>
#include <cstdint>
#include <functional>
#include <latch>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "drover/drover.h"
#include "drover/runtime/internal/os/process.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

int64_t Fib(int n) {
  if (n < 2) return n;
  const auto [a, b] =
      Join([=] { return Fib(n - 1); }, [=] { return Fib(n - 2); });
  return a + b;
}

// Calls `bottom` below `depth` joins whose second branches call `side`.
void Nest(int depth, absl::FunctionRef<void()> bottom,
          absl::FunctionRef<void()> side) {
  if (depth == 0) return bottom();
  Join([&] { Nest(depth - 1, bottom, side); }, side);
}

// A call in a tree of joins.
struct Call {
  const Call* parent;
};

// Counts the leaves, and checks that each call runs only on top of its
// ancestors.
int Descend(const Call* parent, int depth) {
  static thread_local const Call* innermost = nullptr;
  const Call* ancestor = parent;
  while (ancestor != nullptr && ancestor != innermost)
    ancestor = ancestor->parent;
  EXPECT_EQ(ancestor, innermost);
  if (depth == 0) {
    std::this_thread::yield();
    return 1;
  }
  const Call call = {parent};
  const Call* const outer = std::exchange(innermost, &call);
  const auto child = [&] { return Descend(&call, depth - 1); };
  const auto [left, right] = Join(child, child);
  innermost = outer;
  return left + right;
}

class Joins : public ::testing::TestWithParam<int> {
 protected:
  void OnPool(absl::FunctionRef<void()> body) {
    ASSERT_OK(pool_.Submit(body).Get());
  }

  // For tests of a branch that is certainly stolen.
  void OnPoolWithThief(absl::FunctionRef<void()> body) {
    if (GetParam() == 1) GTEST_SKIP() << "needs two threads";
    OnPool(body);
  }

  WorkStealingPool<> pool_{GetParam(), {.thread = {.stack_size = 64 << 20}}};
};

INSTANTIATE_TEST_SUITE_P(Workers, Joins, ::testing::Values(1, 2, 3, 16));

TEST_P(Joins, RecursionGivesTheRightAnswerAndCountsAsOneTask) {
  for (int i = 0; i < 20; ++i) OnPool([] { EXPECT_EQ(Fib(20), 6'765); });
  const PoolStats stats = pool_.Stats();
  EXPECT_EQ(stats.submitted, 20);
  EXPECT_EQ(stats.queued, 0);
  EXPECT_EQ(stats.active, 0);
}

TEST_P(Joins, TakesManyBranchesOfAnyResultType) {
  OnPool([] {
    auto [number, nothing, owned, text] =
        Join([] { return 1; }, Nothing, [] { return std::make_unique<int>(3); },
             [] { return std::string(100, 'x'); });
    static_assert(std::is_same_v<decltype(nothing), std::monostate>);
    static_assert(std::is_void_v<decltype(Join(Nothing, Nothing))>);
    EXPECT_EQ(number, 1);
    EXPECT_EQ(*owned, 3);
    EXPECT_EQ(text.size(), 100);
  });
}

// It holds however deep in a recursion.
TEST_P(Joins, BranchIsStolenWhileTheOtherRuns) {
  OnPoolWithThief([] {
    for (int round = 0; round < Reps(600); ++round) {
      Gate stolen;
      Nest(
          round % 12,
          [&] {
            const auto [ignored, owned] = Join(stolen.Passer(), [&] {
              stolen.Open();
              return std::make_unique<int>(round);
            });
            EXPECT_EQ(*owned, round);
          },
          Nothing);
    }
  });
}

TEST_P(Joins, EveryWorkerGetsABranch) {
  for (int round = 0; round < Reps(200); ++round) {
    std::latch all_in(GetParam());
    const auto meet = [&] { all_in.arrive_and_wait(); };
    OnPool([&] { Nest(GetParam() - 1, meet, meet); });
  }
}

TEST_P(Joins, FullDequeStillRunsEveryBranchOnce) {
  std::atomic<int> sides = 0;
  OnPool([&] { Nest(5'000, Nothing, [&] { ++sides; }); });
  EXPECT_EQ(sides, 5'000);
}

TEST_P(Joins, SleepingJoinerWakesToHelpItsThief) {
  OnPoolWithThief([] {
    Gate stolen;
    const int joiner = internal::ThisThreadId();
    std::atomic<bool> joining = false;
    Join(
        [&] {
          stolen.Pass();
          joining = true;
        },
        [&] {
          stolen.Open();
          AwaitTrue([&] { return joining && IsAsleep(joiner); });
          Gate helped;
          Join(helped.Passer(), [&] { helped.Open(); });
        });
  });
}

TEST_P(Joins, JoinerRunsNothingUnrelated) {
  static thread_local bool joining = false;
  std::mutex mutex;
  std::vector<Future<void>> tasks(50);
  for (Future<void>& task : tasks) {
    task = pool_.Submit([&] {
      ASSERT_FALSE(joining);
      const std::lock_guard lock(mutex);
      joining = true;
      EXPECT_OK(pool_.Execute([] { EXPECT_FALSE(joining); }));
      EXPECT_EQ(Fib(16), 987);
      joining = false;
    });
    std::this_thread::yield();
  }
  for (Future<void>& task : tasks) EXPECT_OK(task.Get());
}

// That keeps the depth of a stack to that of the recursion.
TEST_P(Joins, JoinerRunsOnlyDescendantsWhileOtherTreesGrow) {
  for (int round = 0; round < Reps(100); ++round) {
    std::vector<Future<int>> trees(3);
    for (Future<int>& tree : trees)
      tree = pool_.Submit([] { return Descend(nullptr, 6); });
    for (Future<int>& tree : trees) EXPECT_EQ(tree.Get().value(), 64);
  }
}

TEST_P(Joins, ExceptionWaitsForTheOtherBranch) {
  OnPool([] {
    for (int i = 0; i < 200; ++i) {
      bool finished = false;
      const auto finish = [&] { finished = Fib(10) == 55; };
      const auto fail = [] { throw std::range_error("branch"); };
      EXPECT_THROW(i % 2 == 0 ? Join(fail, finish) : Join(finish, fail),
                   std::range_error);
      EXPECT_TRUE(finished);
      EXPECT_THROW(Join(fail, [] { throw 1; }), std::range_error);
    }
  });
}

TEST(Join, ReportsEveryExceptionButTheLeftmost) {
  Errors errors;
  WorkStealingPool<> pool(2, {.on_error = errors.Handler()});
  const auto fail = [](const char* what) {
    return [what] { throw std::range_error(what); };
  };
  Future<void> joined = pool.Submit(
      [&] { Join(fail("one"), Nothing, fail("two"), fail("three")); });
  EXPECT_THAT(MessageOf(joined.Get()), HasSubstr("one"));
  EXPECT_THAT(errors.items(), ::testing::UnorderedElementsAre(
                                  HasSubstr("two"), HasSubstr("three")));
}

TEST_P(Joins, ExceptionComesBackFromAThief) {
  OnPoolWithThief([] {
    Gate stolen;
    EXPECT_THROW(Join(stolen.Passer(),
                      [&] {
                        stolen.Open();
                        throw std::range_error("stolen");
                      }),
                 std::range_error);
  });
}

TEST_P(Joins, GoesOnThroughShutdownNow) {
  OnPool([&] {
    Join([&] { EXPECT_THAT(pool_.ShutdownNow(), IsEmpty()); },
         [] { EXPECT_EQ(Fib(15), 610); });
  });
}

TEST_P(Joins, LocalWorkDoesNotStarveOutsiders) {
  std::atomic<bool> done = false;
  std::function<void()> again = [&] {
    if (!done) EXPECT_OK(pool_.Execute(again));
  };
  for (int i = 0; i < 4 * GetParam(); ++i) ASSERT_OK(pool_.Execute(again));
  OnPool([&] { done = true; });
  pool_.Shutdown();
  EXPECT_OK(pool_.AwaitTermination(kForever));
}

TEST_P(Joins, BusyWorkersTakeTheTasksBehindABlockedOne) {
  if (GetParam() == 1) GTEST_SKIP() << "needs two threads";
  std::atomic<bool> done = false;
  std::atomic<int> busy = 0;
  std::function<void()> again = [&] {
    if (!done) EXPECT_OK(pool_.Execute(again));
  };
  // Each of the others gets a queue of its own that never runs dry.
  const auto occupy = [&] {
    ++busy;
    AwaitTrue([&] { return busy == GetParam() - 1; });
    for (int i = 0; i < 100; ++i) again();
  };
  OnPool([&] {
    for (int i = 1; i < GetParam(); ++i) EXPECT_OK(pool_.Execute(occupy));
    AwaitTrue([&] { return busy == GetParam() - 1; });
    AwaitTrue(
        [&] { return pool_.Stats().queued >= int64_t{50} * (GetParam() - 1); });
    EXPECT_TRUE(pool_.Submit([&] { done = true; }).WaitFor(kForever));
  });
  pool_.Shutdown();
  EXPECT_OK(pool_.AwaitTermination(kForever));
}

TEST(Join, IsCorrectOutsideAStealingPool) {
  EXPECT_EQ(Fib(15), 610);
  EXPECT_EQ(FixedPool<>(2).Submit([] { return Fib(15); }).Get().value(), 610);
}

}  // namespace
}  // namespace drover::testing
