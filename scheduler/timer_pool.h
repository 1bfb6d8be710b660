#ifndef DROVER_SCHEDULER_TIMER_POOL_H_
#define DROVER_SCHEDULER_TIMER_POOL_H_

#include "drover/scheduler/pool.h"
#include "drover/scheduler/pool_options.h"
#include "drover/scheduler/timers.h"

namespace drover {

// The base class of every pool that has timers. See Pool and Timers.
class TimerPool : public Pool, public Timers {
 protected:
  // Takes over the reference to a new `core`, and adds a TimerSource to it.
  explicit TimerPool(internal::PoolCore* core);

  TimerPool(internal::ErasedPolicies policies, PoolOptions options);
};

// As a template argument, gives a WorkStealingPool timers:
//
//   drover::WorkStealingPool<drover::WithTimers> pool;
//   pool.Schedule(absl::Seconds(1), Rebalance);
struct WithTimers {
  using Base = TimerPool;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_TIMER_POOL_H_
