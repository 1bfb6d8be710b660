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
// With WithTimers, from timer_pool.h, it is also a scheduled executor.

#ifndef DROVER_SCHEDULER_WORK_STEALING_POOL_H_
#define DROVER_SCHEDULER_WORK_STEALING_POOL_H_

#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/policies/internal/pick.h"
#include "drover/scheduler/internal/config/policy_set.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/pool.h"
#include "drover/scheduler/pool_options.h"

namespace drover {
namespace internal {

PoolCore* NewStealingCore(ErasedPolicies policies, PoolOptions options);

template <class P>
using IsWithTimers = std::is_same<P, WithTimers>;

struct WithoutTimers {
  using Base = Pool;
};

// The base class is named by the WithTimers tag, so that only programs that use
// timers link their code.
template <class... Policies>
using StealingPoolBase =
    typename Pick<IsWithTimers, WithoutTimers, Policies...>::type::Base;

}  // namespace internal

template <class... Policies>
class WorkStealingPool final : public internal::StealingPoolBase<Policies...> {
  using Base = internal::StealingPoolBase<Policies...>;
  using Set = internal::PolicySet<std::is_same_v<Base, Pool>
                                      ? internal::Preset::kStealing
                                      : internal::Preset::kStealingScheduled,
                                  Policies...>;
  static_assert(Set::kValid);

 public:
  WorkStealingPool() : WorkStealingPool(PoolOptions()) {}

  // `threads` replaces both counts in `options`.
  explicit WorkStealingPool(int threads, PoolOptions options = {},
                            auto... policies)
      : WorkStealingPool(internal::WithThreads(threads, std::move(options)),
                         std::move(policies)...) {}

  explicit WorkStealingPool(PoolOptions options, auto... policies)
      : Base(internal::NewStealingCore(Set::Make(std::move(policies)...),
                                       std::move(options))) {}

  static absl::Status Validate(const PoolOptions& options) {
    return Set::Validate(options);
  }
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_WORK_STEALING_POOL_H_
