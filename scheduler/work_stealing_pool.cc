#include "drover/scheduler/work_stealing_pool.h"

#include <utility>

#include "drover/runtime/internal/os/fence.h"
#include "drover/scheduler/internal/stealing_core.h"

namespace drover::internal {

PoolCore* NewStealingCore(Blueprint blueprint, PoolOptions options) {
  // Here, where it may be quick and delays no task, rather than in each deque.
  EnableHeavyFence();
  return new StealingCore(std::move(blueprint), std::move(options));
}

}  // namespace drover::internal
