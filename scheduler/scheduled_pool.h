// A set number of threads that also run timers. See Pool and Timers for what it
// can do.
//
//   drover::ScheduledPool<> timers(1);
//
// By default it has AvailableCpus() threads, 16,777,216 timers may be
// unfinished, 65,536 other tasks may wait, and further submitters Block. It
// takes ThreadPool's policies, except for growth and CallerRuns.

#ifndef DROVER_SCHEDULER_SCHEDULED_POOL_H_
#define DROVER_SCHEDULER_SCHEDULED_POOL_H_

#include <utility>

#include "absl/status/status.h"
#include "drover/scheduler/internal/config/policy_set.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/pool_options.h"
#include "drover/scheduler/timer_pool.h"

namespace drover {

template <class... Policies>
class ScheduledPool final : public TimerPool {
  using Set = internal::PolicySet<internal::Preset::kScheduled, Policies...>;
  static_assert(Set::kValid);

 public:
  ScheduledPool() : ScheduledPool(PoolOptions()) {}

  // `threads` replaces both counts in `options`.
  explicit ScheduledPool(int threads, PoolOptions options = {},
                         auto... policies)
      : ScheduledPool(internal::WithThreads(threads, std::move(options)),
                      std::move(policies)...) {}

  explicit ScheduledPool(PoolOptions options, auto... policies)
      : TimerPool(Set::Make(std::move(policies)...), std::move(options)) {}

  static absl::Status Validate(const PoolOptions& options) {
    return Set::Validate(options);
  }
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_SCHEDULED_POOL_H_
