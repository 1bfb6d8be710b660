#include "drover/scheduler/work_stealing_pool.h"

#include <memory>
#include <utility>

#include "drover/runtime/internal/os/fence.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/stealing/stealing_source.h"

namespace drover::internal {

PoolCore* NewStealingCore(ErasedPolicies policies, PoolOptions options) {
  // The first call can be slow once the process has several threads. Making it
  // here, before any worker constructs its deque, delays no task.
  EnableHeavyFence();
  auto* const core = new PoolCore(std::move(policies), std::move(options));
  core->AddSource(
      std::make_unique<StealingSource>(core->shared(), core->runner()));
  return core;
}

}  // namespace drover::internal
