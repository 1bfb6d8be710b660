#include "drover/scheduler/timer_pool.h"

#include <memory>
#include <utility>

#include "drover/scheduler/internal/config/erased_policies.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/timers/timer_source.h"

namespace drover {
namespace {

internal::TimerQueue& AddTimers(internal::PoolCore& core) {
  auto source =
      std::make_unique<internal::TimerSource>(core.shared(), core.intake());
  internal::TimerQueue& timers = source->timers();
  core.AddSource(std::move(source));
  return timers;
}

}  // namespace

TimerPool::TimerPool(internal::PoolCore* core)
    : Pool(core), Timers(AddTimers(*core)) {}

TimerPool::TimerPool(internal::ErasedPolicies policies, PoolOptions options)
    : TimerPool(
          new internal::PoolCore(std::move(policies), std::move(options))) {}

}  // namespace drover
