// Which idle threads a pool lets go.

#include <chrono>
#include <thread>

#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

// Grows `pool` to four threads, and returns once it is down to `kept`.
void ExpectShrinksTo(Pool&& pool, int kept) {
  Gate gate;
  Occupy(pool, gate, 4);
  gate.Open();
  AwaitTrue([&] {
    return pool.Stats().completed == 4 && pool.Stats().threads <= kept;
  });
  // Twenty keep-alives, in which no more may leave.
  EXPECT_FALSE(pool.AwaitTermination(absl::Milliseconds(20)).ok());
  EXPECT_EQ(pool.Stats().threads, kept);
}

struct KeepSome {
  int ThreadsToKeep(int /*core*/, int /*max*/) const { return some; }
  int some;
};

TEST(KeepAlive, EachPolicyKeepsItsThreads) {
  const PoolOptions options = {.core_threads = 2,
                               .max_threads = 4,
                               .queue_capacity = 0,
                               .keep_alive = absl::Milliseconds(1)};
  ExpectShrinksTo(ThreadPool<>(options), 2);
  ExpectShrinksTo(ThreadPool<ExpireAll>(options), 0);
  ExpectShrinksTo(ThreadPool<KeepAll>(options), 4);
  ExpectShrinksTo(ThreadPool<KeepSome>(options, KeepSome{3}), 3);
  ExpectShrinksTo(ThreadPool<KeepSome>(options, KeepSome{1}), 1);
}

TEST(KeepAlive, SurplusThreadsGoUnderATrickle) {
  Gate gate;
  CachedPool<> pool({.keep_alive = absl::Milliseconds(100)});
  Occupy(pool, gate, 8);
  gate.Open();
  // Were the threads woken in turn, none would ever reach its keep-alive.
  while (pool.Stats().threads > 2) {
    ASSERT_OK(pool.Submit(Nothing).Get());
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST(KeepAlive, ShorterOneAppliesToThreadsThatAreAsleep) {
  CachedPool<> pool({.keep_alive = kForever});
  ASSERT_OK(pool.Submit(Nothing).Get());
  ASSERT_OK(pool.Reconfigure({.keep_alive = absl::ZeroDuration()}));
  AwaitTrue([&] { return pool.Stats().threads == 0; });
}

}  // namespace
}  // namespace drover::testing
