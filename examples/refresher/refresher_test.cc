#include "examples/refresher/refresher.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "gtest/gtest.h"

namespace refresh {
namespace {

// One backend is healthy, one fails twice in every three calls, and one never
// answers between noon and one.
TEST(KeepFresh, GetsThroughADay) {
  for (const uint64_t seed : {1U, 2U, 3U}) {
    drover::ManualExecutor executor(
        {.seed = seed,
         .on_error = [](const auto& error) { ADD_FAILURE() << error; }});
    std::array<int, 3> calls = {};
    std::array<int, 3> fresh = {};
    const auto answer_after = [&](absl::Duration delay) {
      return executor.Schedule(delay, [] { return std::string("data"); });
    };
    const Backend healthy = [&] {
      EXPECT_EQ(executor.elapsed(), calls[0]++ * absl::Seconds(30));
      return answer_after(absl::Milliseconds(40));
    };
    const Backend flaky = [&] {
      return ++calls[1] % 3 == 0 ? answer_after(absl::Seconds(1))
                                 : drover::MakeFailedFuture<std::string>(
                                       absl::UnavailableError(""));
    };
    const Backend at_lunch = [&] {
      ++calls[2];
      const bool away = executor.elapsed() / absl::Hours(1) == 12;
      return answer_after(away ? absl::InfiniteDuration() : absl::Seconds(1));
    };

    drover::Future<void> job = KeepFresh(
        executor, {healthy, flaky, at_lunch}, [&](const Replies& replies) {
          for (size_t i = 0; i < replies.size(); ++i) {
            fresh.at(i) += replies[i].ok() ? 1 : 0;
            EXPECT_TRUE(replies[i].ok() ||
                        absl::IsDeadlineExceeded(replies[i].status()));
          }
        });
    executor.AdvanceBy(absl::Hours(24) - absl::Seconds(1));

    EXPECT_EQ(fresh, (std::array{2880, 2880, 2880 - 120}));
    EXPECT_EQ(calls, (std::array{2880, 3 * 2880, 2880 + 4 * 120}));
    EXPECT_EQ(executor.Stats().timers, 1);

    // Cancelling in the middle of a refresh leaves nothing behind.
    executor.AdvanceBy(absl::Seconds(1));
    EXPECT_TRUE(job.Cancel());
    executor.RunUntilIdle();  // The retries end on their executor.
    EXPECT_TRUE(job.IsReady());
    EXPECT_EQ(executor.Stats().timers, 0);
  }
}

}  // namespace
}  // namespace refresh
