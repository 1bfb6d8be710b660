// Functions that return a Future as coroutines.

#include <memory>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

class Coroutines : public VirtualTime {};

Future<int> Add(Future<int> a, Future<int> b) {
  const absl::StatusOr<int> first = co_await a;
  if (!first.ok()) co_return first.status();
  const absl::StatusOr<int> second = co_await std::move(b);
  co_return *first + second.value();
}

TEST_F(Coroutines, AwaitGivesValuesAndErrors) {
  Future<int> sum = Add(After(2, 1), After(1, 2));
  Future<int> returned = Add(After(1, Error("first")), MakeReadyFuture(0));
  Future<int> thrown = Add(MakeReadyFuture(0), After(1, Error("second")));
  EXPECT_FALSE(sum.IsReady());
  Advance(2);
  EXPECT_EQ(sum.Get().value(), 3);
  EXPECT_EQ(returned.Get().status(), Error("first"));
  EXPECT_NE(ExceptionOf(thrown.Get().status()), nullptr);
  EXPECT_TRUE(Add(MakeReadyFuture(1), MakeReadyFuture(2)).IsReady());
}

Future<void> Tour(Executor pool, Executor strand, ScheduledExecutor timers) {
  EXPECT_FALSE(pool.WorkerIndex());
  co_await ResumeOn(pool);
  EXPECT_TRUE(pool.WorkerIndex());
  co_await Sleep(timers, absl::Milliseconds(1));
  EXPECT_TRUE(pool.WorkerIndex());
  co_await ResumeOn(strand);
  const absl::Status slept =
      co_await timers.Schedule(absl::Milliseconds(1), Nothing);
  EXPECT_TRUE(strand.WorkerIndex());
  co_await ReturnIfError(slept);
  co_await ReturnIfError(absl::AbortedError("end"));
  ADD_FAILURE();
}

TEST(Coroutine, StaysOnTheExecutorThatItHoppedTo) {
  FixedPool<> pool(2);
  ScheduledPool<> timers(1);
  EXPECT_EQ(Tour(pool, Strand(pool), timers).Get(), absl::AbortedError("end"));
}

Future<void> HopHolding(Executor executor, std::shared_ptr<int> held) {
  const std::shared_ptr<int> local = std::move(held);
  co_await ResumeOn(executor);
  ADD_FAILURE();
}

Future<void> SleepHolding(ScheduledExecutor timers, std::shared_ptr<int> held) {
  co_await Sleep(timers, absl::Hours(1));
  ADD_FAILURE() << held;
}

TEST(Coroutine, ResumptionThatNeverComesFreesTheFrame) {
  const auto held = std::make_shared<int>();
  const auto expect_ended = [&](Future<void> future, Code code) {
    EXPECT_TRUE(future.IsReady());
    EXPECT_EQ(held.use_count(), 1);
    EXPECT_EQ(CodeOf(future.Get()), code);
  };
  Gate gate;
  ScheduledPool<Abort> pool(1, {.queue_capacity = 1});
  Occupy(pool, gate, 1);

  Future<void> future = HopHolding(pool, held);
  EXPECT_TRUE(future.Cancel());
  expect_ended(std::move(future), Code::kCancelled);

  future = SleepHolding(pool, held);
  EXPECT_TRUE(future.Cancel());
  expect_ended(std::move(future), Code::kCancelled);

  future = SleepHolding(ScheduledPool<>(1), held);
  expect_ended(std::move(future), Code::kCancelled);

  future = HopHolding(pool, held);
  EXPECT_EQ(CodeOf(HopHolding(pool, held).Get()), Code::kResourceExhausted);
  pool.ShutdownNow();
  expect_ended(std::move(future), Code::kCancelled);
  gate.Open();
}

Future<void> Lend(Executor executor, Gate& gate) {
  auto local = std::make_unique<int>(1);
  const auto borrower = [&](const std::stop_token& stop) {
    gate.Pass();
    EXPECT_TRUE(stop.stop_requested());
    ++*local;
  };
  Future<void> chain =
      executor.Submit(borrower).Then(executor, [] { ADD_FAILURE(); });
  const absl::Status status =
      (co_await WhenAll(std::move(chain), MakeReadyFuture())).status();
  ADD_FAILURE() << status;
}

TEST(Coroutine, CancelledFrameOutlivesTheTaskThatBorrowsFromIt) {
  Gate gate;
  FixedPool<> pool(1);
  Future<void> future = Lend(pool, gate);
  gate.AwaitArrivals(1);
  EXPECT_TRUE(future.Cancel());
  EXPECT_FALSE(future.IsReady());
  gate.Open();
  EXPECT_EQ(CodeOf(future.Get()), Code::kCancelled);
}

TEST_F(Coroutines, LambdaThatIsSubmittedKeepsItsCaptures) {
  Future<int> future = executor_.Submit(
      [this, owned = std::make_unique<int>(4)]() -> Future<int> {
        co_await Sleep(executor_, absl::Seconds(1));
        co_return *owned;
      });
  Advance(1);
  EXPECT_EQ(future.Get().value(), 4);
}

Future<int> Descend(int depth, Future<int>& bottom) {
  if (depth == 0) co_return co_await bottom;
  const absl::StatusOr<int> below = co_await Descend(depth - 1, bottom);
  co_return below.value() + 1;
}

Future<int> DescendAndBlock(int depth) {
  co_return depth == 0 ? 0 : DescendAndBlock(depth - 1).Get().value() + 1;
}

Future<bool> IsReadyAtEveryDepth(int depth) {
  if (depth == 0) co_return true;
  Future<bool> below = IsReadyAtEveryDepth(depth - 1);
  co_return below.IsReady() && below.Get().value();
}

Future<int> Hops(Executor executor, int count) {
  int done = 0;
  while (done < count) {
    co_await ResumeOn(executor);
    const absl::StatusOr<int> one = co_await MakeReadyFuture(1);
    done += *one;
  }
  co_return done;
}

Future<void> Relay(Future<void> before, Promise<void> after) {
  const absl::Status status = co_await before;
  after.Set(status);
}

Future<int> WaitForADeepOne(Executor executor, Future<int>& bottom) {
  co_return executor.Submit([&] { return Descend(100, bottom); }).Get();
}

TEST(Coroutine, ThoseThatResumeEachOtherTakeConstantStack) {
  FixedPool<> pool(1,
                   {.thread = {.stack_size = kSanitized ? 1 << 20 : 1 << 18}});
  Promise<void> first;
  Future<void> last = first.GetFuture();
  for (int i = 0; i < Reps(40'000); ++i) {
    Promise<void> next;
    Future<void> before = std::exchange(last, next.GetFuture());
    Relay(std::move(before), std::move(next));
  }
  EXPECT_OK(pool.Execute([&] { first.Set(); }));
  EXPECT_OK(last.Get());

  Future<int> bottom = MakeReadyFuture(0);
  EXPECT_EQ(
      pool.Submit([&] { return WaitForADeepOne(pool, bottom); }).Get().value(),
      100);
}

TEST(Coroutine, DeepChainsTakeConstantStack) {
  constexpr int kDepth = Reps(100'000);
  const ThreadOptions small = {.stack_size = kSanitized ? 1 << 20 : 1 << 18};
  FixedPool<> pool(1, {.thread = small});
  EXPECT_OK(pool.Submit([&] {
                  Future<int> bottom = MakeReadyFuture(0);
                  EXPECT_EQ(Descend(kDepth, bottom).Get().value(), kDepth);
                  bottom = pool.Submit([] { return 0; });
                  EXPECT_EQ(Descend(kDepth, bottom).Get().value(), kDepth);
                  bottom = pool.Submit([] { return 0; });
                  EXPECT_TRUE(Descend(kDepth, bottom).Cancel());
                  EXPECT_EQ(Hops(pool, kDepth).Get().value(), kDepth);
                  EXPECT_EQ(DescendAndBlock(100).Get().value(), 100);
                })
                .Get());
  EXPECT_EQ(DescendAndBlock(100).Get().value(), 100);
}

TEST(Coroutine, StartsAtOnceBelowManyOthersWhileTheStackHasRoom) {
  FixedPool<> pool(1, {.thread = {.stack_size = 8 << 20}});
  EXPECT_OK(
      pool.Submit([] { EXPECT_TRUE(IsReadyAtEveryDepth(100).Get().value()); })
          .Get());
}

// Its move is a copy, so only a destructor lets go of the pointer.
using Pinned = std::pair<const std::shared_ptr<int>, int>;

template <class T>
Future<T> Echo(T value) {
  co_return std::move(value);
}

TEST(Coroutine, ChildThatNeverSuspendsLeavesNoCopyOfItsValue) {
  const auto shared = std::make_shared<int>(1);
  const auto parent = [&]() -> Future<int> {
    Future<Pinned> pinned = Echo(Pinned{shared, 0});
    Future<std::unique_ptr<int>> unique = Echo(std::make_unique<int>(2));
    EXPECT_FALSE(unique.Cancel());
    int sum = *(co_await pinned)->first;
    EXPECT_EQ(shared.use_count(), 1);
    sum += **co_await unique;
    EXPECT_EQ((co_await unique).status().code(), Code::kFailedPrecondition);
    co_return sum;
  };
  EXPECT_EQ(parent().Get().value(), 3);
}

// With g++ 12, each of these temporaries is destroyed twice.
TEST(Coroutine, TemporariesInAnAwaitAreDestroyedOnce) {
  if (DROVER_COMPILER_MISCOMPILES_COROUTINES)
    GTEST_SKIP() << "This needs a sound compiler.";
  const auto shared = std::make_shared<int>();
  const auto work = [](Executor pool,
                       std::shared_ptr<int> data) -> Future<void> {
    co_await pool.Submit([data] { ++*data; });
    co_await pool.Submit([data] { ++*data; },
                         {.name = "a name too long to be kept inline"});
  };
  {
    FixedPool<> pool(2);
    EXPECT_OK(work(pool, shared).Get());
  }
  EXPECT_EQ(*shared, 2);
  EXPECT_EQ(shared.use_count(), 1);
}

}  // namespace
}  // namespace drover::testing
