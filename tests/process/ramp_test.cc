// A coroutine that ends before its call has returned. What could go wrong
// depends on the compiler and its flags: see
// runtime/internal/coroutine/ramp_guard.h.

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

// Calls a function once, after a push and before the pusher goes on.
struct StallingQueue : MutexQueue<Task> {
  using MutexQueue::MutexQueue;

  bool TryPush(Task&& task) {
    const std::function<void()> stall = std::exchange(after_push, nullptr);
    const bool pushed = MutexQueue::TryPush(std::move(task));
    if (stall) stall();
    return pushed;
  }

  static inline thread_local std::function<void()> after_push;
};

Future<void> EndOn(Executor pool, absl::Status status,
                   std::shared_ptr<void> /*parameter*/) {
  co_await ResumeOn(pool);
  co_await ReturnIfError(status);
}

TEST(Coroutine, MayEndOnAnotherThreadBeforeItsCallReturns) {
  for (const absl::Status& status :
       {absl::OkStatus(), absl::DataLossError("early")}) {
    Gate gate;
    Log<std::string> destroyers;
    FixedPool<StallingQueue> pool(1, {.name = "pool"});
    Occupy(pool, gate, 1);
    StallingQueue::after_push = [&] {
      gate.Open();
      EXPECT_OK(pool.Submit(Nothing).Get());
    };
    auto parameter = OnDestruction([&] { destroyers.Add(NameOfThisThread()); });
    EXPECT_EQ(EndOn(pool, status, std::move(parameter)).Get(), status);
    EXPECT_THAT(destroyers.items(), ElementsAre("pool-0"));
  }
}

TEST(Coroutine, ParametersAreDestroyedOnceIfItEndsAsItsCallReturns) {
  const auto parameter = std::make_shared<int>();
  FixedPool<> pool(1);
  for (int i = 0; i < Reps(10'000); ++i) {
    ASSERT_OK(EndOn(pool, absl::OkStatus(), parameter).Get());
    ASSERT_EQ(parameter.use_count(), 1);
  }
}

}  // namespace
}  // namespace drover::testing
