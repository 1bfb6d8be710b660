#include <latch>
#include <memory>
#include <thread>

#include "tests/process/libraries.h"

// Each step hangs or fails unless this library, too, knows that it is on a
// worker.
const char* drover::testing::UsePoolInAnother(Pool* pool) {
  const Executor handle = *pool;
  Future<const char*> problem = pool->Submit([&]() -> const char* {
    const std::unique_ptr<Pool> destroyed_by_its_worker(pool);
    if (!pool->WorkerIndex()) return "no worker index";
    std::latch both(2);
    const auto meet = [&] { both.arrive_and_wait(); };
    Join(meet, meet);
    if (!pool->Reconfigure({.max_threads = 1}).ok()) return "not resized";
    while (pool->Stats().threads > 1) std::this_thread::yield();
    if (!pool->Submit([] {}).Get().ok()) return "the child did not run";
    if (pool->AwaitTermination(absl::InfiniteDuration()).ok()) {
      return "terminated";
    }
    return nullptr;
  });
  const char* const result = problem.Get().value();
  while (handle.state() != PoolState::kTerminated) std::this_thread::yield();
  return result;
}
