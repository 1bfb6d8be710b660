// A ScheduledPool with one thread, and a SingleThreadExecutor's promise: tasks
// run one at a time, in the order they came due. See Pool and Timers for what
// it can do.
//
//   drover::SingleThreadScheduledExecutor<> loop;

#ifndef DROVER_SCHEDULER_SINGLE_THREAD_SCHEDULED_EXECUTOR_H_
#define DROVER_SCHEDULER_SINGLE_THREAD_SCHEDULED_EXECUTOR_H_

#include <utility>

#include "absl/status/status.h"
#include "drover/scheduler/internal/config/policy_set.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/pool_options.h"
#include "drover/scheduler/timer_pool.h"

namespace drover {

template <class... Policies>
class SingleThreadScheduledExecutor final : public TimerPool {
  using Set =
      internal::PolicySet<internal::Preset::kSingleScheduled, Policies...>;
  static_assert(Set::kValid);

 public:
  SingleThreadScheduledExecutor()
      : SingleThreadScheduledExecutor(PoolOptions()) {}

  explicit SingleThreadScheduledExecutor(PoolOptions options, auto... policies)
      : TimerPool(Set::Make(std::move(policies)...), std::move(options)) {}

  static absl::Status Validate(const PoolOptions& options) {
    return Set::Validate(options);
  }
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_SINGLE_THREAD_SCHEDULED_EXECUTOR_H_
