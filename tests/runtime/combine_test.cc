// Promises, nested futures, recovery, and futures of several futures.

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

class Combine : public VirtualTime {
 protected:
  template <class... More>
  static std::vector<Future<int>> List(More... more) {
    std::vector<Future<int>> list;
    (list.push_back(std::move(more)), ...);
    return list;
  }
};

TEST_F(Combine, PromiseSettlesItsFutureOnce) {
  Promise<std::unique_ptr<int>> promise;
  Future<std::unique_ptr<int>> future = promise.GetFuture();
  EXPECT_FALSE(future.IsReady());
  EXPECT_TRUE(promise.Set(std::make_unique<int>(1)));
  EXPECT_FALSE(promise.Set(Error("late")));
  EXPECT_EQ(*future.Get().value(), 1);
  EXPECT_EQ(CodeOf(promise.GetFuture().Get()), Code::kFailedPrecondition);
}

TEST_F(Combine, PromiseThatIsBrokenOrCancelledSaysSo) {
  Promise<void> promise;
  Future<void> broken = promise.GetFuture();
  promise = Promise<void>();
  EXPECT_THAT(MessageOf(broken.Get()), HasSubstr("destroyed without a result"));

  EXPECT_TRUE(promise.GetFuture().Then(executor_, Nothing).Cancel());
  EXPECT_TRUE(promise.stop_token().stop_requested());
  EXPECT_FALSE(promise.Set());
}

TEST_F(Combine, ReadyFutures) {
  EXPECT_EQ(MakeReadyFuture(3).Get().value(), 3);
  EXPECT_OK(MakeReadyFuture().Get());
  EXPECT_EQ(MakeFailedFuture<void>(Error("x")).Get(), Error("x"));
  EXPECT_EQ(CodeOf(MakeFailedFuture<int>(absl::OkStatus()).Get()),
            Code::kInvalidArgument);
}

TEST_F(Combine, ReturnedFutureIsFlattenedAndItsCallableKept) {
  const auto shared = std::make_shared<int>();
  Future<int> sum = After(1, 1).Then(
      executor_, [&, shared](int n) { return After(1, n + 1); });
  Advance(1);
  EXPECT_FALSE(sum.IsReady());
  EXPECT_EQ(shared.use_count(), 2);
  Advance(1);
  EXPECT_EQ(shared.use_count(), 1);
  EXPECT_EQ(sum.Get().value(), 2);
  EXPECT_EQ(CodeOf(executor_.Submit([]() -> Future<int> { throw 1; }).Get()),
            Code::kUnknown);
  EXPECT_EQ(CodeOf(executor_.Submit([] { return Future<int>(); }).Get()),
            Code::kFailedPrecondition);
}

TEST_F(Combine, LoopOfReturnedFuturesEndsOrIsCancelledInConstantStack) {
  const std::function<Future<int>(int)> loop = [&](int left) {
    return left == 0 ? After(1, 7)
                     : executor_.Submit([&, left] { return loop(left - 1); });
  };
  Future<int> finished = loop(Reps(100'000));
  Future<int> cancelled = loop(Reps(100'000));
  executor_.RunUntilIdle();
  EXPECT_TRUE(cancelled.Cancel());
  EXPECT_TRUE(cancelled.IsReady());
  Advance(1);
  EXPECT_EQ(finished.Get().value(), 7);
}

TEST_F(Combine, RecoverSeesOnlyErrors) {
  const auto recover = [&](Future<int> future) {
    return std::move(future).Recover(executor_, [&](const absl::Status& error) {
      return error == Error("known") ? After(0, -1) : After(0, Error("still"));
    });
  };
  EXPECT_EQ(recover(After(0, 5)).Get().value(), 5);
  EXPECT_EQ(recover(After(0, Error("known"))).Get().value(), -1);
  EXPECT_EQ(recover(After(0, Error("other"))).Get().status(), Error("still"));
  EXPECT_OK(MakeFailedFuture<void>(Error("x"))
                .Recover(executor_, [](const absl::Status&) {})
                .Get());
  EXPECT_THAT(errors_.items(), IsEmpty());
}

TEST_F(Combine, ErrorWhoseRecoveryIsRefusedIsStillHeard) {
  const Executor dead = FixedPool<>(1);
  EXPECT_EQ(CodeOf(After(0, Error("first"))
                       .Recover(dead, [](const absl::Status&) { return 0; })
                       .Get()),
            Code::kFailedPrecondition);
  EXPECT_THAT(errors_.items(), ElementsAre("first"));
}

TEST_F(Combine, WhenAllKeepsInputOrderAndEachFailureToItself) {
  auto all = WhenAll(List(After(3, 0), After(1, Error("x")), After(2, 2)));
  Advance(2);
  EXPECT_FALSE(all.IsReady());
  Advance(1);
  EXPECT_THAT(all.Get().value(), ElementsAre(0, Error("x"), 2));
  EXPECT_THAT(WhenAll(List()).Get().value(), IsEmpty());

  const auto [number, nothing, text] =
      WhenAll(After(0, 1), MakeReadyFuture(), MakeReadyFuture(std::string("a")))
          .Get()
          .value();
  EXPECT_EQ(number.value(), 1);
  EXPECT_OK(nothing);
  EXPECT_EQ(text.value(), "a");
  EXPECT_THAT(errors_.items(), IsEmpty());
}

TEST_F(Combine, WhenAllWithADeadlineKeepsWhatFinishedAndCancelsTheRest) {
  std::vector<Future<int>> batch = List(After(1, 1), After(9, 9));
  for (Future<int>& task : batch) {
    task = WithTimeout(executor_, std::move(task), absl::Seconds(5));
  }
  auto all = WhenAll(std::move(batch));
  Advance(5);
  const std::vector<absl::StatusOr<int>> results = all.Get().value();
  EXPECT_EQ(results[0].value(), 1);
  EXPECT_EQ(CodeOf(results[1]), Code::kDeadlineExceeded);
  EXPECT_EQ(executor_.Stats().timers, 0);
}

TEST_F(Combine, WhenAnyReportsTheErrorsThatAValueOutdoes) {
  Future<int> any =
      WhenAny(After(1, Error("first")), After(2, Error("second")), After(3, 7));
  Advance(3);
  EXPECT_EQ(any.Get().value(), 7);
  EXPECT_THAT(errors_.items(), ElementsAre("second", "first"));
}

TEST_F(Combine, ErrorsInsideAResultThatNobodyReadsAreReported) {
  WhenAll(After(1, Error("all")), After(1, 0));
  InCompletionOrder(List(After(2, Error("order"))));
  WhenAny(After(3, Error("any")), After(4, Error("passed over")));
  Advance(4);
  EXPECT_THAT(errors_.items(),
              ElementsAre("all", "order", "passed over", "any"));
}

TEST_F(Combine, WhenAnyPassesOverFailuresAndCancelsTheRest) {
  Future<int> any = WhenAny(After(1, Error("x")), After(3, 3), After(2, 2));
  Advance(2);
  EXPECT_EQ(any.Get().value(), 2);
  EXPECT_EQ(executor_.Stats().timers, 0);
  EXPECT_EQ(WhenAny(MakeReadyFuture(1), After(1, 2)).Get().value(), 1);

  any = WhenAny(After(2, Error("second")), After(1, Error("first")));
  Future<int> late =
      WithTimeout(executor_, WhenAny(After(9, 9)), absl::Seconds(1));
  Advance(2);
  EXPECT_EQ(any.Get().status(), Error("first"));
  EXPECT_EQ(CodeOf(late.Get()), Code::kDeadlineExceeded);
  EXPECT_EQ(CodeOf(WhenAny(List()).Get()), Code::kInvalidArgument);
}

TEST_F(Combine, EachResultComesOutOnceInCompletionOrder) {
  std::vector<Future<Completion<int>>> done =
      InCompletionOrder(List(After(3, 30), After(1, Error("x")), After(2, 20)));
  EXPECT_FALSE(done[0].WaitFor(absl::Milliseconds(1)));
  Advance(1);
  EXPECT_FALSE(done[1].IsReady());
  const Completion<int> first = done[0].Get().value();
  EXPECT_EQ(first.index, 1);
  EXPECT_EQ(first.result.status(), Error("x"));

  EXPECT_TRUE(done[1].Cancel());
  EXPECT_EQ(executor_.Stats().timers, 2);
  Advance(1);
  EXPECT_EQ(done[2].Get()->result.value(), 20);
  EXPECT_EQ(executor_.Stats().timers, 0);
}

TEST_F(Combine, CancellationReachesTheInputs) {
  const auto expect_cancels_all = [&](auto future) {
    executor_.RunUntilIdle();
    EXPECT_GT(executor_.Stats().timers, 0);
    EXPECT_TRUE(future.Cancel());
    EXPECT_TRUE(future.IsReady());
    EXPECT_EQ(executor_.Stats().timers, 0);
  };
  expect_cancels_all(After(1, 1).Then(executor_, [](int) {}));
  expect_cancels_all(executor_.Submit([&] { return After(1, 1); }));
  expect_cancels_all(WhenAll(After(1, 1), WhenAny(After(1, 1), After(2, 2))));
  expect_cancels_all(WithTimeout(executor_, After(1, 1), absl::Seconds(2)));
  expect_cancels_all(std::move(InCompletionOrder(List(After(1, 1)))[0]));
  expect_cancels_all(Retry(executor_, {}, [&] { return After(1, 1); }));
  expect_cancels_all(
      Retry(executor_, {}, [&] { return After(0, Error("x")); }));
  EXPECT_THAT(errors_.items(), IsEmpty());
}

TEST(Helping, WorkerSeesThroughEveryCombinator) {
  ScheduledPool<> pool(1);
  EXPECT_OK(
      pool.Submit([&] {
            Promise<void> first;
            Future<void> needs_second = first.GetFuture();
            Future<void> second = pool.Schedule(absl::Milliseconds(1), [&] {
              return pool.Submit([&] { first.Set(); });
            });
            EXPECT_TRUE(
                WhenAll(std::move(needs_second), std::move(second)).Get().ok());

            Promise<void> never;
            EXPECT_EQ(CodeOf(WithTimeout(pool, never.GetFuture(),
                                         absl::Milliseconds(1))
                                 .Get()),
                      Code::kDeadlineExceeded);
            int attempts = 0;
            EXPECT_OK(Retry(pool, {.backoff = absl::Milliseconds(1)}, [&] {
                        return pool.Submit([&] {
                          if (++attempts < 3) throw 1;
                        });
                      }).Get());
          })
          .Get());
}

}  // namespace
}  // namespace drover::testing
