#ifndef DROVER_SCHEDULER_TIMER_POOL_H_
#define DROVER_SCHEDULER_TIMER_POOL_H_

#include "drover/scheduler/pool.h"
#include "drover/scheduler/pool_options.h"
#include "drover/scheduler/timers.h"

namespace drover {

// What the two scheduled executors are. See Pool and Timers.
class TimerPool : public Pool, public Timers {
 protected:
  TimerPool(internal::ErasedPolicies policies, PoolOptions options);
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_TIMER_POOL_H_
