// Timers and time-outs do not follow the wall clock.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <ctime>

#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

constinit std::atomic<time_t> wall_clock_step = 0;

// Replaces the C library's clock_gettime for every library in the process.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (clock == CLOCK_REALTIME) time->tv_sec += wall_clock_step;
  return result;
}

TEST(WallClock, StepsInEitherDirectionHaveNoEffect) {
  constexpr time_t kYear = time_t{365} * 24 * 3600;
  ScheduledPool<> pool(1);
  const Future<void> later = pool.Schedule(absl::Hours(1), Nothing);
  for (const time_t step : {kYear, -kYear}) {
    wall_clock_step = 0;
    const auto wall_before = std::chrono::system_clock::now();
    Future<void> soon = pool.Schedule(absl::Milliseconds(5), Nothing);
    wall_clock_step = step;
    ASSERT_GT(std::chrono::abs(std::chrono::system_clock::now() - wall_before),
              std::chrono::hours(24));
    EXPECT_OK(soon.Get());
    EXPECT_OK(pool.Schedule(absl::Milliseconds(1), Nothing).Get());
    EXPECT_FALSE(later.WaitFor(absl::Milliseconds(1)));
  }
  wall_clock_step = 0;
}

}  // namespace
}  // namespace drover::testing
