// WithTimeout and Retry.

#include <functional>
#include <stop_token>
#include <utility>
#include <vector>

#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

class TimeOutAndRetry : public VirtualTime {};

TEST_F(TimeOutAndRetry, TimeOutSendsARunningTaskAStopRequest) {
  Gate gate;
  FixedPool<> pool(1);
  Future<void> result =
      WithTimeout(executor_, pool.Submit([&](const std::stop_token& stop) {
        gate.Pass();
        EXPECT_TRUE(stop.stop_requested());
      }),
                  absl::Seconds(2));
  gate.AwaitArrivals(1);
  Advance(2);
  EXPECT_EQ(MessageOf(result.Get()), "timed out after 2s");
  gate.Open();
}

TEST_F(TimeOutAndRetry, TimeOutWithNoTimerFails) {
  const ScheduledExecutor dead = ScheduledPool<>(1);
  EXPECT_EQ(CodeOf(WithTimeout(dead, After(1, 1), absl::Seconds(2)).Get()),
            Code::kFailedPrecondition);
  EXPECT_EQ(WithTimeout(executor_, MakeReadyFuture(1), -kForever).Get().value(),
            1);
}

TEST_F(TimeOutAndRetry, RetryBacksOffUpToItsLimits) {
  std::vector<int64_t> times;
  Future<int> result =
      Retry(executor_,
            {.max_attempts = 5,
             .backoff = absl::Seconds(1),
             .multiplier = 3,
             .max_backoff = absl::Seconds(10),
             .jitter = 0},
            [&] {
              times.push_back(Seconds());
              return After(0, Error(times.size() < 5 ? "early" : "last"));
            });
  Advance(100);
  EXPECT_THAT(times, ElementsAre(0, 1, 4, 13, 23));
  EXPECT_EQ(result.Get().status(), Error("last"));
  EXPECT_THAT(errors_.items(), IsEmpty());
}

TEST_F(TimeOutAndRetry, RetryStopsAtSuccessOrAtAnErrorNotWorthIt) {
  int attempts = 0;
  const auto attempt = [&] {
    return ++attempts == 2 ? MakeReadyFuture()
                           : MakeFailedFuture<void>(Error("x"));
  };
  Future<void> result = Retry(executor_, {}, attempt);
  Advance(1);
  EXPECT_OK(result.Get());
  EXPECT_EQ(Retry(executor_, {.retry_if = absl::IsUnavailable}, attempt).Get(),
            Error("x"));
  EXPECT_EQ(attempts, 3);
  EXPECT_THAT(MessageOf(Retry(executor_, {.max_attempts = 0}, attempt).Get()),
              HasSubstr("max_attempts"));
  EXPECT_THAT(MessageOf(Retry(executor_, {.jitter = 2}, attempt).Get()),
              HasSubstr("jitter"));
}

// What the only worker waits for becomes runnable only after it sleeps.

}  // namespace
}  // namespace drover::testing
