#include "drover/scheduler/timer_pool.h"

#include <utility>

#include "drover/scheduler/internal/blueprint.h"
#include "drover/scheduler/internal/timer_core.h"

namespace drover {

TimerPool::TimerPool(internal::Blueprint blueprint, PoolOptions options)
    : Pool(new internal::TimerCore(std::move(blueprint), std::move(options))),
      Timers(static_cast<internal::TimerCore&>(core())) {}

}  // namespace drover
