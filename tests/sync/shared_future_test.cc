#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "tests/support/testing.h"
#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

using SharedFutureTest = VirtualTime;

Future<int> ReadShared(SharedFuture<int> shared) { co_return co_await shared; }

TEST_F(SharedFutureTest, EveryKindOfReaderGetsTheValue) {
  const SharedFuture<int> shared = After(1, 7).Share();
  Future<int> awaited = ReadShared(shared);
  auto all = WhenAll(shared, After(2, 8));
  auto collected = Collect(std::vector{shared, shared});
  Future<int> any = WhenAny(shared, After(5, 9));
  Future<int> timed = WithTimeout(executor_, shared, absl::Seconds(3));
  EXPECT_FALSE(shared.WaitFor(kNow));
  Advance(2);
  EXPECT_EQ(*shared.Get(), 7);
  EXPECT_EQ(*shared.Get(), 7);
  EXPECT_EQ(*awaited.Get(), 7);
  EXPECT_EQ(*std::get<0>(*all.Get()), 7);
  EXPECT_THAT(*collected.Get(), ElementsAre(7, 7));
  EXPECT_EQ(*any.Get(), 7);
  EXPECT_EQ(*timed.Get(), 7);
  EXPECT_OK(MakeReadyFuture().Share().Get());
  EXPECT_EQ(CodeOf(SharedFuture<int>().Get()), Code::kFailedPrecondition);
}

TEST_F(SharedFutureTest, IsCancelledOnlyWhenNoReaderIsLeft) {
  Promise<int> promise;
  SharedFuture<int> shared = promise.GetFuture().Share();
  const WeakSharedFuture<int> weak = shared;
  Future<int> first = ReadShared(shared);
  Future<int> second = shared.GetFuture();
  first.Cancel();
  shared.Cancel();
  EXPECT_TRUE(weak.Lock());
  EXPECT_FALSE(promise.stop_token().stop_requested());
  second.Cancel();
  EXPECT_TRUE(promise.stop_token().stop_requested());
  EXPECT_FALSE(weak.Lock());
}

TEST_F(SharedFutureTest, DroppingEveryReaderCancelsNothing) {
  WeakSharedFuture<int> weak;
  {
    const SharedFuture<int> shared = After(1, 7).Share();
    weak = shared;
    shared.GetFuture();
  }
  Advance(1);
  EXPECT_EQ(*weak.Lock()->Get(), 7);
}

TEST_F(SharedFutureTest, ErrorIsReportedOnceAndOnlyIfNoReaderReadsIt) {
  for (const char* const name : {"no readers", "unread", "read"}) {
    const SharedFuture<int> shared = After(1, Error(name)).Share();
    Advance(1);
    if (name != std::string("no readers")) WhenAll(shared, shared);
    if (name == std::string("read"))
      EXPECT_EQ(shared.Get().status(), Error(name));
  }
  EXPECT_THAT(errors_.items(),
              ElementsAre(HasSubstr("no readers"), HasSubstr("unread")));
}

TEST_F(SharedFutureTest, ErrorIsNotReportedIfTheOnlyCopyThatIsReadComesLast) {
  {
    SharedFuture<int> shared = After(1, Error("late")).Share();
    Advance(1);
    shared.GetFuture();
    Future<int> copy = shared.GetFuture();
    shared = {};
    EXPECT_EQ(copy.Get().status(), Error("late"));
  }
  EXPECT_THAT(errors_.items(), ::testing::IsEmpty());
}

TEST_F(SharedFutureTest, LongChainTakesBoundedStack) {
  for (const bool cancel : {false, true}) {
    Promise<int> promise;
    Future<int> last = promise.GetFuture();
    for (int i = 0; i < Reps(100'000); ++i)
      last = std::move(last).Share().GetFuture();
    if (cancel) last.Cancel();
    EXPECT_EQ(promise.Set(1), !cancel);
    EXPECT_EQ(last.Get().ok(), !cancel);
  }
}

TEST_F(SharedFutureTest, ErrorAtTheEndOfALongChainIsReportedOnce) {
  Future<int> last = After(1, Error("far"));
  for (int i = 0; i < Reps(100'000); ++i) {
    last = std::move(last).Share().GetFuture();
  }
  Advance(1);
  last = {};
  EXPECT_THAT(errors_.items(), ElementsAre(HasSubstr("far")));
}

TEST(SharedFuture, ErrorThatAReaderPassesOnKeepsItsTasksName) {
  Log<std::string> names;
  {
    FixedPool<> pool(1, {.on_error = [&](const absl::Status& error) {
                       names.Add(TaskNameOf(error));
                     }});
    const SharedFuture<int> shared =
        pool.Submit(
                []() -> absl::StatusOr<int> {
                  return absl::DataLossError("disk");
                },
                {.name = "load"})
            .Share();
    EXPECT_EQ(CodeOf(shared.Get()), Code::kDataLoss);
    EXPECT_OK(pool.Execute([shared]() -> Future<int> {
      const absl::StatusOr<int> result = co_await shared;
      co_return result;
    }));
  }
  EXPECT_THAT(names.items(), ElementsAre("load"));
}

}  // namespace
}  // namespace drover::testing
