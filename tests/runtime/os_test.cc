// What every back end in runtime/internal/os must do.

#include <array>
#include <atomic>
#include <cfenv>
#include <cstddef>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/cpus.h"
#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/cpu_usage.h"
#include "drover/runtime/internal/os/fence.h"
#include "drover/runtime/internal/os/futex.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/os/thread.h"
#include "drover/runtime/internal/sync/recent_clock.h"
#include "drover/runtime/thread.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

using internal::FutexWait;
using internal::FutexWord;
using internal::kNever;
using internal::Nanos;

constexpr Nanos kMillisecond = 1'000'000;

void RunOnThread(const ThreadSpec& spec, absl::FunctionRef<void()> body) {
  Thread::Start(spec,
                [body](const absl::Status& setup) {
                  EXPECT_OK(setup);
                  body();
                })
      .value()
      .Join();
}

TEST(RecentClock, IsNeverAheadAndDropsAnOldReading) {
  internal::RecentClock clock;
  for (int i = 0; i < 10; ++i) {
    const Nanos first = clock.Read();
    const Nanos later = first + kMillisecond;
    EXPECT_LE(first, internal::Now());
    while (internal::Now() < later) {
    }
    EXPECT_GE(clock.Read(), later);
  }
}

TEST(Futex, DoesNotSleepIfTheWordHasChanged) {
  const FutexWord word{1};
  EXPECT_TRUE(FutexWait(word, 0, kNever));
  EXPECT_TRUE(FutexWait(word, 0, kNever - 1));
}

TEST(Futex, TimesOutButNeverEarly) {
  const FutexWord word{0};
  for (const Nanos delay : {Nanos{-1}, Nanos{1}, kMillisecond / 4,
                            3 * kMillisecond, 50 * kMillisecond}) {
    const Nanos deadline = internal::Now() + delay;
    while (FutexWait(word, 0, deadline)) {
    }
    EXPECT_GE(internal::Now(), deadline);
  }
}

TEST(Futex, WakeAllEndsWaitsWithAndWithoutDeadlines) {
  FutexWord word{0};
  std::vector<std::jthread> sleepers;
  for (const Nanos deadline : {kNever, kNever, kNever - 1}) {
    sleepers.push_back(RunUntilBlocked([&word, deadline] {
      while (word == 0) EXPECT_TRUE(FutexWait(word, 0, deadline));
    }));
  }
  word = 1;
  internal::FutexWakeAll(&word);
}

// Windows has a second way to sleep for these. A wait that was not woken would
// time out, so this goes on until a hundred have not.
TEST(Futex, WakeEndsAWaitWhoseDeadlineIsNear) {
  FutexWord word{0};
  std::atomic<int> woken = 0;
  const std::jthread waker([&] {
    AwaitTrue([&] {
      internal::FutexWakeOne(&word);
      return woken >= 100;
    });
  });
  while (woken < 100) {
    if (FutexWait(word, 0, internal::Now() + 10 * kMillisecond)) ++woken;
  }
}

TEST(HeavyFence, WorksWhereItIsEnabled) {
  const bool enabled = internal::EnableHeavyFence();
  EXPECT_EQ(internal::HeavyFence(), enabled);
}

TEST(OsThread, HasItsNameAndItsOwnId) {
  const int starter = internal::ThisThreadId();
  RunOnThread({.prefix = "café", .number = 7}, [&] {
    EXPECT_EQ(NameOfThisThread(), "café-7");
    EXPECT_NE(internal::ThisThreadId(), starter);
  });
}

TEST(OsThread, HasTheFloatingPointEnvironmentOfItsSpec) {
  std::fesetround(FE_DOWNWARD);
  const ThreadSpec spec = ThreadSpec::LikeThisThread();
  std::fesetround(FE_TONEAREST);
  RunOnThread(spec, [] { EXPECT_EQ(std::fegetround(), FE_DOWNWARD); });
}

TEST(OsThread, DefaultStackHoldsAMegabyteAndMore) {
  RunOnThread({}, [] {
    EXPECT_GT(internal::ExtentOfThisStack().size, size_t{3} << 19);
    EXPECT_FALSE(internal::StackIsHalfUsed());
  });
}

// Returns how many bytes of stack it took for half to be used.
DROVER_NOINLINE size_t UseHalfTheStack() {
  std::array<volatile char, 1024> frame = {};
  const size_t below = internal::StackIsHalfUsed() ? 0 : UseHalfTheStack();
  return below + frame.size() + static_cast<size_t>(frame[0]);
}

TEST(OsThread, KnowsWhenHalfOfAStackOfAnOddSizeIsUsed) {
  constexpr size_t kStack = (size_t{3} << 20) + 1;
  RunOnThread({.stack_size = kStack}, [] {
    EXPECT_GE(internal::ExtentOfThisStack().size, kStack - (size_t{64} << 10));
    EXPECT_GT(UseHalfTheStack(), kStack / 8);
  });
}

TEST(OsThread, RunsEachOfItsExitHooks) {
  struct Counter : internal::ThreadExitHook {
    Counter()
        : ThreadExitHook{[](ThreadExitHook& hook) {
            ++static_cast<Counter&>(hook).runs;
          }} {}
    int runs = 0;
  };
  Counter earlier;
  Counter latest;
  RunOnThread({}, [&] {
    internal::AddThreadExitHook(earlier);
    internal::AddThreadExitHook(latest);
    EXPECT_EQ(latest.runs, 0);
  });
  EXPECT_EQ(earlier.runs, 1);
  EXPECT_EQ(latest.runs, 1);
}

TEST(AvailableCpus, FollowsTheAffinityMask) {
  const std::vector cpu = {internal::GetAffinity().back()};
  RunOnThread({.affinity = cpu}, [&] {
    EXPECT_EQ(internal::GetAffinity(), cpu);
    EXPECT_EQ(AvailableCpus(), 1);
    RunOnThread({}, [&] { EXPECT_EQ(internal::GetAffinity(), cpu); });
  });
}

TEST(CpuUsage, OfOneThreadIsSeenByAnother) {
  const internal::ThreadProbe self = internal::ProbeThisThread();
  const auto running = [&] {
    return internal::UsageOfThread(self).value().running;
  };
  const Nanos target = running() + 30 * kMillisecond;
  AwaitTrue([&] { return running() > target; });
  RunOnThread({}, [&] { EXPECT_GT(running(), target); });
  EXPECT_GT(internal::ProcessCpuTime(), 0);
}

}  // namespace
}  // namespace drover::testing
