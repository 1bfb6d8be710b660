// Somebody else's program.

#include <cstdio>
#include <utility>

#include "drover/drover.h"
#include "queues/queue.h"
#include "runtime/task.h"

int main() {
  drover::WorkStealingPool<> pool;
  drover::ScheduledPool<> timers(1);
  const drover::AutoTuner tuner(pool, timers);
  drover::Future<int> answer = pool.Submit([] {
    const auto [task, queue] =
        drover::Join([] { return kOwnTask; }, [] { return kOwnQueue; });
    return task * queue;
  });
  std::printf("The answer is %d\n",
              drover::WithTimeout(timers, std::move(answer), absl::Hours(1))
                  .Get()
                  .value());
}
