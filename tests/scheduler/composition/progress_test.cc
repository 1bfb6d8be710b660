// A wait costs no more than its size, and a drain that stands still says why.

#include <cstddef>
#include <cstdint>
#include <latch>
#include <string>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/task/drain_monitor.h"
#include "drover/runtime/internal/task/outcome.h"
#include "tests/support/heap.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

// A waiter allocates for each future that it watches, so one that looks at all
// the others again for each of them shows in the count.
int64_t CountAllocations(void (*work)(const Executor&, int size), int size) {
  FixedPool<> pool(1);
  const int64_t before = AllocationCount();
  EXPECT_OK(pool.Submit([&] { work(pool, size); }).Get());
  return AllocationCount() - before;
}

void ExpectLinearAllocations(void (*work)(const Executor&, int size)) {
  EXPECT_LT(CountAllocations(work, 4'000), 20 * CountAllocations(work, 400));
}

std::vector<Future<void>> SubmitMany(const Executor& executor, int size) {
  std::vector<Future<void>> futures(static_cast<size_t>(size));
  for (Future<void>& future : futures) future = executor.Submit(Nothing);
  return futures;
}

Future<void> AwaitEach(std::vector<Future<void>> futures) {
  for (Future<void>& future : futures) co_await future;
}

void Nest(const Executor& pool, int depth) {
  if (depth == 0) return;
  TaskGroup group(pool);
  group.Spawn([&] { Nest(pool, depth - 1); });
  group.Spawn(Nothing);
  EXPECT_OK(group.Wait());
}

TEST(FlatMemory, OfTheFuturesOfACoroutinesStolenBranch) {
  WorkStealingPool<> pool(2);
  const auto job = [&]() -> Future<int64_t> {
    const int64_t before = LiveHeapBytes();
    std::latch done(1);
    Join([&] { done.wait(); },
         [&] {
           for (int i = 0; i < 50'000; ++i)
             EXPECT_OK(pool.Submit(Nothing).Get());
           done.count_down();
         });
    co_return LiveHeapBytes() - before;
  };
  EXPECT_LT(pool.Submit(job).Get().value(), 1'000'000);
}

TEST(FlatMemory, OfAScopeAndOfWaitsThatAreGivenUp) {
  ManualExecutor executor;
  Channel<int> idle(0);
  Semaphore none(0);
  Promise<int> never;
  const SharedFuture<int> shared = never.GetFuture().Share();
  AsyncScope scope(executor);
  ASSERT_OK(scope.Spawn([&] { return idle.Receive(); }));
  const auto bytes_after = [&](int jobs) {
    for (int i = 0; i < jobs; ++i) {
      scope
          .Spawn([&] {
            auto all =
                WhenAll(idle.Receive(), idle.Receive(), none.Acquire(), shared);
            all.Cancel();
            static_cast<void>(none.Acquire());
          })
          .IgnoreError();
      executor.RunUntilIdle();
    }
    return LiveHeapBytes();
  };
  const int64_t before = bytes_after(2'048);
  EXPECT_LT(bytes_after(20'480), before + 10'000);
}

// Each wait watches up to one batch of 64 inputs, and fewer if its spare thread
// is quick. So two sizes cannot be compared, but the cost of each has a bound.
TEST(LinearCost, OfReadingInCompletionOrder) {
  const auto read = [](const Executor& pool, int size) {
    for (auto& next : InCompletionOrder(SubmitMany(pool, size))) {
      EXPECT_OK(next.Get().status());
    }
  };
  EXPECT_LT(CountAllocations(read, 4'000), 4'000 * 256);
}

TEST(LinearCost, OfWhenAllOverAStrand) {
  ExpectLinearAllocations([](const Executor& pool, int size) {
    EXPECT_OK(WhenAll(SubmitMany(Strand(pool), size)).Get().status());
  });
}

TEST(LinearCost, OfAThenChain) {
  ExpectLinearAllocations([](const Executor& pool, int size) {
    Future<void> last = pool.Submit(Nothing);
    for (int i = 0; i < size; ++i) last = std::move(last).Then(pool, Nothing);
    EXPECT_OK(last.Get());
  });
}

TEST(LinearCost, OfACoroutineThatAwaitsManyTasks) {
  ExpectLinearAllocations([](const Executor& pool, int size) {
    EXPECT_OK(AwaitEach(SubmitMany(pool, size)).Get());
  });
}

TEST(LinearCost, OfSpawningAtTheLimit) {
  ExpectLinearAllocations([](const Executor& pool, int size) {
    TaskGroup group(pool, {.max_in_flight = size / 2});
    for (int i = 0; i < size; ++i) {
      group.Spawn([&] { return pool.Submit(Nothing); });
    }
    EXPECT_OK(group.Wait());
  });
}

using Results = std::vector<absl::StatusOr<int>>;

Future<Results> PassUp(int depth) {
  Future<Results> inner;
  if (depth > 0) {
    inner = PassUp(depth - 1);
  } else {
    std::vector<Future<int>> failed;
    failed.push_back(MakeFailedFuture<int>(absl::InternalError("deep")));
    inner = WhenAll(std::move(failed));
  }
  absl::StatusOr<Results> results = co_await inner;
  co_return results;
}

TEST(BoundedStack, ForAValueWithErrorsThatManyCoroutinesPassUp) {
  EXPECT_EQ(PassUp(100'000).Get()->front().status().message(), "deep");
}

TEST(FlatMemory, OfAGraphOfAMillionNodesThatIsRunAgain) {
  const FixedPool<> pool(2);
  for (const bool chain : {true, false}) {
    std::atomic<int> ran = 0;
    TaskGraph graph;
    const TaskGraph::Node last = graph.Add("", Nothing);
    TaskGraph::Node before = graph.Add("", Nothing);
    for (int i = 0; i < Reps(1'000'000); ++i) {
      const TaskGraph::Node node = graph.Add("", [&ran] { ++ran; });
      graph.AddEdge(before, node);
      chain ? static_cast<void>(before = node) : graph.AddEdge(node, last);
    }
    EXPECT_OK(graph.Run(pool).Get());
    const int64_t allocations = AllocationCount();
    EXPECT_OK(graph.Run(pool).Get());
    EXPECT_LT(AllocationCount() - allocations, 100);
    EXPECT_EQ(ran, 2 * Reps(1'000'000));
  }
}

TEST(LinearCost, OfAFanOfNodesThatReturnFutures) {
  ExpectLinearAllocations([](const Executor& pool, int size) {
    TaskGraph graph;
    for (int i = 0; i < size; ++i) {
      graph.Add("", [&] { return pool.Submit(Nothing); });
    }
    EXPECT_OK(graph.Run(pool).Get());
  });
}

Future<int> ForkingFib(const Executor& pool, int n,
                       std::atomic<int64_t>& peak) {
  if (n < 2) {
    peak = std::max(peak.load(), LiveHeapBytes());
    co_return n;
  }
  Future<int> a = pool.Submit([&, n] { return ForkingFib(pool, n - 1, peak); });
  Future<int> b = ForkingFib(pool, n - 2, peak);
  const absl::StatusOr<int> first = co_await a;
  const absl::StatusOr<int> second = co_await b;
  co_return *first + *second;
}

TEST(FlatMemory, OfForkingCoroutines) {
  WorkStealingPool<> pool(2);
  const int64_t before = LiveHeapBytes();
  std::atomic<int64_t> peak = 0;
  const Executor executor = pool;
  EXPECT_EQ(*pool.Submit([&] { return ForkingFib(executor, 25, peak); }).Get(),
            75'025);
  // Breadth-first, it would take more than 50 MB.
  EXPECT_LT(peak - before, 5'000'000);
}

Future<void> ForkUntil(const Executor& pool, const std::atomic<bool>& done) {
  if (!done) pool.Execute([&] { return ForkUntil(pool, done); }).IgnoreError();
  co_return;
}

TEST(Fairness, EndlessChainOfForksLetsAnOlderOneRun) {
  std::atomic<bool> done = false;
  WorkStealingPool<> pool(1);
  const Executor executor = pool;
  const auto start = [&]() -> Future<void> {
    Future<void> older = pool.Submit([&] { done = true; });
    Future<void> chain = ForkUntil(executor, done);
    co_await older;
  };
  EXPECT_OK(pool.Submit(start).Get());
  EXPECT_OK(pool.AwaitIdle(kForever));
}

TEST(LinearCost, OfNestedGroups) { ExpectLinearAllocations(Nest); }

class DrainMonitorTest : public ::testing::Test {
 protected:
  static constexpr internal::Nanos kSecond = 1'000'000'000;

  struct Sink final : internal::ErrorSink {
    void Report(const absl::Status& error) override { errors.push_back(error); }
    std::vector<absl::Status> errors;
  };

  internal::Nanos Check(int64_t progress, internal::Nanos now) {
    return monitor_.Check(progress, now, sink_,
                          [] { return std::string("what is left"); });
  }

  Sink sink_;
  internal::DrainMonitor monitor_;
};

TEST_F(DrainMonitorTest, ReportsOnceAfterTenSecondsWithoutProgress) {
  EXPECT_EQ(Check(0, 50 * kSecond), 60 * kSecond);
  EXPECT_EQ(Check(0, 60 * kSecond - 1), 60 * kSecond);
  EXPECT_TRUE(sink_.errors.empty());
  EXPECT_EQ(Check(0, 60 * kSecond), internal::kNever);
  EXPECT_EQ(Check(1, 100 * kSecond), internal::kNever);
  EXPECT_EQ(Check(1, 200 * kSecond), internal::kNever);
  ASSERT_EQ(sink_.errors.size(), 1);
  EXPECT_EQ(CodeOf(sink_.errors[0]), Code::kDeadlineExceeded);
  EXPECT_THAT(MessageOf(sink_.errors[0]), HasSubstr("what is left"));
}

TEST_F(DrainMonitorTest, ProgressStartsTheTenSecondsAgain) {
  for (int64_t step = 1; step <= 3; ++step) {
    EXPECT_EQ(Check(step, step * 20 * kSecond), (step * 20 + 10) * kSecond);
  }
  EXPECT_TRUE(sink_.errors.empty());
}

TEST(StalledDrain, NamesTheJobThatItWaitsFor) {
  Errors errors;
  Gate reported;
  Promise<void> reply;
  FixedPool<> pool(1,
                   {.name = "rpc", .on_error = [&](const absl::Status& error) {
                      errors.Add(MessageOf(error));
                      reported.Open();
                    }});
  Future<void> job =
      pool.Submit([&] { return reply.GetFuture(); }, {.name = "lookup"});
  pool.Shutdown();
  reported.Pass();
  reply.Set();
  EXPECT_OK(pool.AwaitTermination(kForever));
  EXPECT_OK(job.Get());
  EXPECT_THAT(errors.items(),
              ElementsAre(::testing::AllOf(HasSubstr("\"rpc\""),
                                           HasSubstr("\"lookup\""))));
}

}  // namespace
}  // namespace drover::testing
