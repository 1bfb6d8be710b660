#include "drover/scheduler/work_stealing_pool.h"

#include <utility>

#include "drover/runtime/internal/os/fence.h"
#include "drover/scheduler/internal/stealing/stealing_core.h"

namespace drover::internal {

PoolCore* NewStealingCore(ErasedPolicies policies, PoolOptions options) {
  // Here, where it may be quick and delays no task, rather than in each deque.
  EnableHeavyFence();
  return new StealingCore(std::move(policies), std::move(options));
}

}  // namespace drover::internal
