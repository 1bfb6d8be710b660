// Each allocation that a submission makes fails in turn.

#include <array>
#include <atomic>
#include <memory>
#include <new>

#include "drover/queues/boost_queue.h"
#include "tests/support/executor_suite.h"
#include "tests/support/heap.h"

namespace drover::testing {
namespace {

// Returns whether the task is sure to run. It may throw std::bad_alloc instead.
using Submission = absl::FunctionRef<bool(Pool&, std::atomic<int>& ran)>;

// With a new pool each time, so that starting a thread is among what fails, and
// enough tasks to make the queue grow.
void ExpectNoTaskIsLost(absl::FunctionRef<std::unique_ptr<Pool>()> make,
                        int tasks, Submission submit) {
  bool failed = true;
  for (int nth = 0; failed; ++nth) {
    SCOPED_TRACE(nth);
    std::atomic<int> ran = 0;
    int accepted = 0;
    {
      const auto pool = make();
      {
        const FailAllocation failure(nth);
        for (int i = 0; i < tasks; ++i) {
          try {
            accepted += submit(*pool, ran) ? 1 : 0;
          } catch (const std::bad_alloc&) {
            continue;
          }
        }
        failed = FailAllocation::happened();
      }
      ASSERT_OK(pool->Submit(Nothing).Get());
    }
    ASSERT_EQ(ran, accepted);
    ASSERT_GE(accepted, tasks - 1);
    ASSERT_TRUE(failed || nth > 0) << "nothing was allocated";
  }
}

bool ExecuteSmall(Pool& pool, std::atomic<int>& ran) {
  return pool.Execute([&ran] { ++ran; }).ok();
}

EXECUTOR_TEST(FailedAllocationIsAnErrorAndLosesNothing) {
  const auto make = [&] {
    return subject.Make(2, With::kDefaults,
                        {.queue_capacity = 1'000, .on_error = [](auto&) {}});
  };
  ExpectNoTaskIsLost(make, 600, ExecuteSmall);
  ExpectNoTaskIsLost(make, 4, [](Pool& pool, std::atomic<int>& ran) {
    return pool
        .Execute(
            [&ran, large = std::array<char, 100>()] { ran += 1 + large[0]; })
        .ok();
  });
  ExpectNoTaskIsLost(make, 4, [](Pool& pool, std::atomic<int>& ran) {
    return pool.Submit(Nothing).Then(pool, [&ran] { ++ran; }).Get().ok();
  });
  ExpectNoTaskIsLost(make, 4, [](Pool& pool, std::atomic<int>& ran) {
    TaskGroup group(pool);
    group.Spawn([&ran] { ++ran; });
    return group.Wait().ok();
  });
}

TEST(OutOfMemory, OtherQueuesAndTimersLoseNothing) {
  ExpectNoTaskIsLost(
      [] { return std::make_unique<FixedPool<MutexQueue<Task>>>(1); }, 100,
      ExecuteSmall);
  ExpectNoTaskIsLost(
      [] { return std::make_unique<FixedPool<BoostQueue<Task>>>(1); }, 20,
      ExecuteSmall);
  ExpectNoTaskIsLost([] { return std::make_unique<ScheduledPool<>>(1); }, 4,
                     [](Pool& pool, std::atomic<int>& ran) {
                       return static_cast<TimerPool&>(pool)
                           .Schedule(absl::ZeroDuration(), [&ran] { ++ran; })
                           .Get()
                           .ok();
                     });
}

}  // namespace
}  // namespace drover::testing
