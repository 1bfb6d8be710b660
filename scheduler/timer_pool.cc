#include "drover/scheduler/timer_pool.h"

#include <utility>

#include "drover/scheduler/internal/config/erased_policies.h"
#include "drover/scheduler/internal/timers/timer_core.h"

namespace drover {

TimerPool::TimerPool(internal::ErasedPolicies policies, PoolOptions options)
    : Pool(new internal::TimerCore(std::move(policies), std::move(options))),
      Timers(static_cast<internal::TimerCore&>(core())) {}

}  // namespace drover
