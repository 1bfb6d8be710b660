#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "tests/support/testing.h"
#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

using SemaphoreTest = VirtualTime;

TEST_F(SemaphoreTest, PermitsGoOutInOrderAndNobodyOvertakes) {
  Semaphore limit(1);
  Permit held = *limit.Acquire().Get();
  Future<Permit> first = limit.Acquire();
  Future<Permit> cancelled = limit.Acquire();
  static_cast<void>(limit.Acquire());
  Future<Permit> second = limit.Acquire();
  EXPECT_TRUE(cancelled.Cancel());
  EXPECT_EQ(limit.waiting(), 2);

  held.Release();
  EXPECT_FALSE(held);
  EXPECT_FALSE(limit.TryAcquire());
  EXPECT_FALSE(second.IsReady());
  EXPECT_OK(first.Get().status());
  EXPECT_OK(second.Get().status());
  EXPECT_EQ(limit.available(), 1);
}

TEST_F(SemaphoreTest, PermitThatNobodyGetsIsReleased) {
  Semaphore limit(2);
  std::optional<Permit> winner =
      WhenAny(limit.Acquire(), limit.Acquire()).Get().value();
  EXPECT_EQ(limit.available(), 1);

  auto both = WithTimeout(executor_, WhenAll(limit.Acquire(), limit.Acquire()),
                          absl::Seconds(1));
  Advance(1);
  EXPECT_EQ(CodeOf(both.Get()), Code::kDeadlineExceeded);
  winner.reset();
  EXPECT_EQ(limit.available(), 2);
  EXPECT_TRUE(limit.TryAcquire());
}

TEST_F(SemaphoreTest, ResizeWakesWaitersOrTakesPermitsBack) {
  Semaphore limit(0);
  Future<Permit> first = limit.Acquire();
  Future<Permit> second = limit.Acquire();
  Future<Permit> third = limit.Acquire();
  EXPECT_OK(limit.Resize(2));
  EXPECT_TRUE(first.IsReady() && second.IsReady());
  EXPECT_OK(limit.Resize(1));
  first = {};
  EXPECT_FALSE(third.IsReady());
  second = {};
  EXPECT_TRUE(third.IsReady());
  EXPECT_EQ(CodeOf(limit.Resize(-1)), Code::kInvalidArgument);
  EXPECT_OK(limit.Resize(kUnbounded));
  EXPECT_TRUE(limit.TryAcquire());
}

TEST_F(SemaphoreTest, SizeBelowZeroIsAnError) {
  Semaphore limit(-2, "db");
  EXPECT_EQ(
      limit.Acquire().Get().status(),
      absl::InvalidArgumentError(
          R"(the semaphore "db": the number of permits (-2) is below zero)"));
  EXPECT_FALSE(limit.TryAcquire());
}

TEST_F(SemaphoreTest, DestructionFailsWaitersAndLeavesPermitsUsable) {
  std::optional<AsyncMutex> mutex(std::in_place);
  std::optional<Permit> lock = mutex->TryAcquire();
  Future<Permit> waiting = mutex->Acquire();
  mutex.reset();
  EXPECT_THAT(MessageOf(waiting.Get().status()),
              HasSubstr("a mutex was destroyed"));
  lock->Release();
}

Future<void> CountUnder(AsyncMutex& mutex, int& count) {
  const absl::StatusOr<Permit> lock = co_await mutex.Acquire();
  ++count;
}

TEST_F(SemaphoreTest, LongLineOfWaitersTakesBoundedStack) {
  AsyncMutex mutex;
  int count = 0;
  std::optional<Permit> lock = mutex.TryAcquire();
  for (int i = 0; i < Reps(100'000); ++i) CountUnder(mutex, count);
  lock.reset();
  EXPECT_EQ(count, Reps(100'000));
}

TEST(MutexRace, ExcludesThreadsThatWaitTryAndGiveUp) {
  AsyncMutex mutex;
  int count = 0;  // It is no atomic, so that ThreadSanitizer sees an overlap.
  const auto add = [&](auto acquire) {
    return std::jthread([&, acquire] {
      for (int added = 0; added < Reps(20'000);) {
        if (const Permit lock = acquire()) ++count, ++added;
      }
    });
  };
  {
    const std::jthread waits = add([&] { return *mutex.Acquire().Get(); });
    const std::jthread tries = add([&] {
      std::this_thread::yield();
      return mutex.TryAcquire().value_or(Permit());
    });
    const std::jthread cancels = add([&] {
      Future<Permit> lock = mutex.Acquire();
      std::this_thread::yield();
      lock.Cancel();
      return lock.Get().value_or(Permit());
    });
  }
  EXPECT_EQ(count, 3 * Reps(20'000));
  EXPECT_TRUE(mutex.TryAcquire());
}

}  // namespace
}  // namespace drover::testing
