// Coroutines that fork other coroutines with Join.

#include <atomic>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/drover.h"
#include "tests/scheduler/composition/rig.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

using Leaf = std::function<Future<int>(int)>;

// Sums `leaf` over [begin, end). Every frame has a copy of `token`.
Future<int> Sum(const Leaf& leaf, int begin, int end,
                std::shared_ptr<int> token = {}) {
  if (end - begin == 1) co_return co_await leaf(begin);
  const int middle = (begin + end) / 2;
  auto [left, right] = Join([&] { return Sum(leaf, begin, middle, token); },
                            [&] { return Sum(leaf, middle, end, token); });
  const absl::StatusOr<int> first = co_await left;
  const absl::StatusOr<int> second = co_await right;
  if (!first.ok()) co_return first;
  if (!second.ok()) co_return second;
  co_return *first + *second;
}

Future<int> OneAfter(SharedFuture<void> gate) {
  co_await gate;
  co_return 1;
}

constexpr int kLeaves = 512;

TEST_P(EverySite, JoinedCoroutinesResumeThroughAFullQueueAndADrain) {
  Promise<void> go;
  const SharedFuture<void> gate = go.GetFuture().Share();
  const Leaf leaf = [&](int i) {
    return i % 7 == 0 ? OneAfter(gate) : MakeReadyFuture(1);
  };
  Gate busy;
  Rig rig(GetParam(), /*wanted_threads=*/2, {.queue_capacity = 2},
          Overload::kAbort);
  Future<int> sum = rig.executor.Submit([&] { return Sum(leaf, 0, kLeaves); });
  rig.AwaitSuspended(1);
  while (rig.executor.Execute(busy.Passer()).ok()) {
  }
  rig.pool->Shutdown();
  go.Set();
  busy.Open();
  EXPECT_EQ(sum.Get().value(), kLeaves);
  EXPECT_THAT(rig.Drain(), ::testing::IsEmpty());
}

TEST_P(EverySite, JoinedCoroutinesAreCancelledWithTheirParent) {
  Promise<void> never;
  const SharedFuture<void> gate = never.GetFuture().Share();
  const auto token = std::make_shared<int>();
  std::atomic<int> started = 0;
  const Leaf leaf = [&](int /*i*/) {
    ++started;
    return OneAfter(gate);
  };
  Rig rig(GetParam(), /*wanted_threads=*/3);
  // The cancellation comes both during the forks and after them.
  for (const int wanted : {1, kLeaves / 2, kLeaves}) {
    started = 0;
    Future<int> sum =
        rig.executor.Submit([&] { return Sum(leaf, 0, kLeaves, token); });
    AwaitTrue([&] { return started >= wanted; });
    sum.Cancel();
    EXPECT_EQ(CodeOf(sum.Get()), Code::kCancelled);
    EXPECT_EQ(token.use_count(), 1);
  }
  EXPECT_THAT(rig.Drain(), ::testing::IsEmpty());
}

TEST_P(EveryParallelPool, JoinedCoroutinesEndWhileEveryWorkerWaits) {
  Rig rig(GetParam(), /*wanted_threads=*/2, {.core_threads = 2});
  const Leaf leaf = [&](int i) {
    return i % 3 == 0 ? rig.executor.Submit([] { return 1; })
                      : MakeReadyFuture(1);
  };
  Gate both;
  const auto wait = [&] {
    both.Pass();
    return Sum(leaf, 0, kLeaves).Get();
  };
  Future<int> first = rig.executor.Submit(wait);
  Future<int> second = rig.executor.Submit(wait);
  both.AwaitArrivals(2);
  both.Open();
  EXPECT_EQ(first.Get().value(), kLeaves);
  EXPECT_EQ(second.Get().value(), kLeaves);
}

}  // namespace
}  // namespace drover::testing
