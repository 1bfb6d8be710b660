// Somebody else's program.

#include <cstddef>
#include <cstdio>
#include <functional>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "queues/queue.h"
#include "runtime/task.h"

int main() {
  drover::WorkStealingPool<> pool;
  drover::ScheduledPool<> timers(1);
  const drover::AutoTuner tuner(pool, timers);
  const auto compute = [&pool] {
    const auto [task, queue] =
        drover::Join([] { return kOwnTask; }, [] { return kOwnQueue; });
    const std::vector<int> terms(static_cast<size_t>(task), queue);
    return drover::ParallelReduce(pool, terms, 0, std::plus());
  };
  // Retry is a coroutine inside, and still has to build with any compiler.
  drover::Future<int> answer =
      drover::Retry(timers, {}, [&] { return pool.Submit(compute); });
  std::printf("The answer is %d\n",
              drover::WithTimeout(timers, std::move(answer), absl::Hours(1))
                  .Get()
                  .value());
}
