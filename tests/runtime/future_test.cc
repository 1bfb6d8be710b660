// Futures and chains of them.

#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/cord.h"
#include "drover/drover.h"
#include "drover/runtime/internal/os/process.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

class FutureTest : public ::testing::Test {
 protected:
  ~FutureTest() override { gate_.Open(); }

  // A future that gives 0 once the gate is opened.
  Future<int> Gated() {
    return pool_.Submit([&] {
      gate_.Pass();
      return 0;
    });
  }

  static Future<int> Chain(Future<int> future, const Executor& executor,
                           int links) {
    for (int i = 0; i < links; ++i) {
      future = std::move(future).Then(executor, [](int n) { return n + 1; });
    }
    return future;
  }

  Errors errors_;
  Gate gate_;
  // A small stack, which a recursion over a long chain would overflow.
  FixedPool<> pool_{1,
                    {.on_error = errors_.Handler(),
                     .thread = {.stack_size = kSanitized ? 1 << 20 : 1 << 17}}};
};

TEST_F(FutureTest, ResultCanBeReadOnce) {
  Future<int> future = pool_.Submit([] { return 1; });
  EXPECT_EQ(future.Get().value(), 1);
  EXPECT_TRUE(future.IsReady());
  EXPECT_FALSE(future.Cancel());
  EXPECT_THAT(MessageOf(future.Get().status()), HasSubstr("already read"));
  EXPECT_EQ(CodeOf(Chain(std::move(future), pool_, 1).Get()),
            Code::kFailedPrecondition);
}

TEST_F(FutureTest, EmptyFutureIsReadyWithAnError) {
  Future<void> future;
  EXPECT_TRUE(future.WaitFor(kForever));
  EXPECT_FALSE(future.Cancel());
  EXPECT_THAT(MessageOf(future.Get()), HasSubstr("has no task"));
}

TEST_F(FutureTest, TimedWaitGivesUpNoSoonerThanItsDeadline) {
  const Future<int> future = Gated();
  EXPECT_FALSE(future.WaitFor(absl::ZeroDuration()));
  EXPECT_FALSE(future.WaitFor(-kForever));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_FALSE(future.WaitFor(absl::Milliseconds(5)));
  EXPECT_GE(std::chrono::steady_clock::now() - start,
            std::chrono::milliseconds(5));
}

TEST_F(FutureTest, SettlingWakesEveryWaiter) {
  const Future<int> running = Gated();
  Future<void> queued = pool_.Submit(Nothing);
  const std::array waiters = {
      RunUntilBlocked([&] { EXPECT_TRUE(queued.WaitFor(kForever)); }),
      RunUntilBlocked([&] { EXPECT_TRUE(queued.WaitFor(absl::Hours(1))); }),
      RunUntilBlocked(
          [&] { EXPECT_EQ(CodeOf(queued.Get()), Code::kCancelled); })};
  EXPECT_TRUE(queued.Cancel());
}

TEST_F(FutureTest, ExceptionCanBeRethrownFromTheEndOfAChain) {
  const absl::Status status =
      Chain(pool_.Submit([]() -> int { throw std::range_error("far"); }), pool_,
            3)
          .Get()
          .status();
  EXPECT_EQ(CodeOf(status), Code::kUnknown);
  EXPECT_THAT(MessageOf(status), HasSubstr("far"));
  EXPECT_THROW(std::rethrow_exception(ExceptionOf(status)), std::range_error);

  absl::Status serialised = absl::UnknownError("");
  status.ForEachPayload([&](absl::string_view url, const absl::Cord& bytes) {
    serialised.SetPayload(url, absl::Cord(std::string(bytes)));
  });
  EXPECT_EQ(ExceptionOf(serialised), nullptr);
  EXPECT_EQ(ExceptionOf(absl::OkStatus()), nullptr);
}

TEST_F(FutureTest, ThenRunsOnItsExecutorWithTheValue) {
  SingleThreadExecutor<> other;
  const std::thread::id expected =
      other.Submit(std::this_thread::get_id).Get().value();
  Future<std::string> text =
      Gated()
          .Then(pool_, [](int zero) { EXPECT_EQ(zero, 0); })
          .Then(other, [&](const std::stop_token& stop) {
            EXPECT_FALSE(stop.stop_requested());
            EXPECT_EQ(std::this_thread::get_id(), expected);
            return absl::StatusOr<std::string>("done");
          });
  gate_.Open();
  EXPECT_EQ(text.Get().value(), "done");
}

TEST_F(FutureTest, UnreadErrorOfAChainIsReportedOnce) {
  EXPECT_TRUE(Chain(pool_.Submit([]() -> absl::StatusOr<int> {
                return absl::InternalError("lost");
              }),
                    pool_, 3)
                  .WaitFor(kForever));
  EXPECT_THAT(errors_.items(), ElementsAre("lost"));
}

TEST_F(FutureTest, CancellingAChainReachesItsRunningInput) {
  const auto shared = std::make_shared<int>();
  Future<void> last = pool_
                          .Submit([&](const std::stop_token& stop) {
                            gate_.Pass();
                            EXPECT_TRUE(stop.stop_requested());
                            return absl::InternalError("all the same");
                          })
                          .Then(pool_, [shared] {})
                          .Then(pool_, [shared] {});
  gate_.AwaitArrivals(1);
  EXPECT_TRUE(last.Cancel());
  EXPECT_EQ(shared.use_count(), 1);
  EXPECT_EQ(CodeOf(last.Get()), Code::kCancelled);
  gate_.Open();
  ASSERT_OK(pool_.Submit(Nothing).Get());
  EXPECT_THAT(errors_.items(), ElementsAre("all the same"));
}

TEST_F(FutureTest, CancellingAChainReleasesAWorkerThatWaitsForIt) {
  FixedPool<> other(1);
  Future<int> last = Chain(Gated(), pool_, 2);
  gate_.AwaitArrivals(1);
  const int waiter = other.Submit(internal::ThisThreadId).Get().value();
  std::atomic<bool> waiting = false;
  Future<Code> code = other.Submit([&] {
    waiting = true;
    return CodeOf(last.Get());
  });
  AwaitTrue([&] { return waiting && IsAsleep(waiter); });
  EXPECT_TRUE(last.Cancel());
  EXPECT_EQ(code.Get().value(), Code::kCancelled);
}

constexpr int kLinks = 100'000;

// It holds for each way that a chain can end.
TEST_F(FutureTest, LongChainRunsInConstantStack) {
  Future<int> last = Chain(Gated(), pool_, kLinks);
  gate_.Open();
  EXPECT_EQ(last.Get().value(), kLinks);
}

TEST_F(FutureTest, LongChainRunsInConstantStackUnderCallerRuns) {
  Gate busy;
  ThreadPool<CallerRuns> full({.max_threads = 1, .queue_capacity = 0});
  Occupy(full, busy, 1);
  Future<int> last = Chain(Gated(), full, kLinks);
  gate_.Open();
  EXPECT_EQ(last.Get().value(), kLinks);
  busy.Open();
}

TEST_F(FutureTest, LongChainFailsInConstantStack) {
  Future<int> last = Chain(Gated(), FixedPool<>(1), kLinks);
  gate_.Open();
  EXPECT_EQ(CodeOf(last.Get()), Code::kFailedPrecondition);
}

TEST_F(FutureTest, LongChainIsAwaitedAndCancelledInConstantStack) {
  const auto chain = [&] {
    return Chain(pool_.Submit([] { return 0; }), pool_, kLinks);
  };
  EXPECT_EQ(pool_.Submit([&] { return chain().Get(); }).Get().value(), kLinks);
  EXPECT_TRUE(pool_.Submit([&] { return chain().Cancel(); }).Get().value());
}

}  // namespace
}  // namespace drover::testing
