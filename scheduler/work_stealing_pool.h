// For computation that splits itself up, with Join or with tasks that submit
// tasks. See Pool for what it can do.
//
//   drover::WorkStealingPool<> pool;
//
// What a worker submits goes to a queue of its own, and idle workers take from
// the others'. So tasks start in no particular order, though those from outside
// are never starved.
//
// By default it has AvailableCpus() threads, 65,536 tasks from outside may
// wait, and further submitters Block. Under Block, a task that keeps submitting
// is held near that bound too. Under other policies, the workers' own
// submissions have no bound. It takes ThreadPool's policies, except for growth.

#ifndef DROVER_SCHEDULER_WORK_STEALING_POOL_H_
#define DROVER_SCHEDULER_WORK_STEALING_POOL_H_

#include <utility>

#include "absl/status/status.h"
#include "drover/scheduler/internal/config/policy_set.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/pool.h"
#include "drover/scheduler/pool_options.h"

namespace drover {
namespace internal {
PoolCore* NewStealingCore(ErasedPolicies policies, PoolOptions options);
}  // namespace internal

template <class... Policies>
class WorkStealingPool final : public Pool {
  using Set = internal::PolicySet<internal::Preset::kStealing, Policies...>;
  static_assert(Set::kValid);

 public:
  WorkStealingPool() : WorkStealingPool(PoolOptions()) {}

  // `threads` replaces both counts in `options`.
  explicit WorkStealingPool(int threads, PoolOptions options = {},
                            auto... policies)
      : WorkStealingPool(internal::WithThreads(threads, std::move(options)),
                         std::move(policies)...) {}

  explicit WorkStealingPool(PoolOptions options, auto... policies)
      : Pool(internal::NewStealingCore(Set::Make(std::move(policies)...),
                                       std::move(options))) {}

  static absl::Status Validate(const PoolOptions& options) {
    return Set::Validate(options);
  }
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_WORK_STEALING_POOL_H_
