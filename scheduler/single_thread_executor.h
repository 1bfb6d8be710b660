// Runs tasks one at a time, in the order they were submitted. Each sees all
// that earlier ones did. See Pool for what it can do.
//
//   drover::SingleThreadExecutor<> writer;
//
// By default 65,536 tasks may wait, and further submitters Block. It takes
// ThreadPool's policies, except for growth and CallerRuns, and cannot be given
// more threads. A task that calls Get on a later task gets an error. A
// PriorityQueue keeps the order only within each priority.

#ifndef DROVER_SCHEDULER_SINGLE_THREAD_EXECUTOR_H_
#define DROVER_SCHEDULER_SINGLE_THREAD_EXECUTOR_H_

#include <utility>

#include "absl/status/status.h"
#include "drover/scheduler/internal/config/policy_set.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/pool.h"
#include "drover/scheduler/pool_options.h"

namespace drover {

template <class... Policies>
class SingleThreadExecutor final : public Pool {
  using Set = internal::PolicySet<internal::Preset::kSingle, Policies...>;
  static_assert(Set::kValid);

 public:
  SingleThreadExecutor() : SingleThreadExecutor(PoolOptions()) {}

  explicit SingleThreadExecutor(PoolOptions options, auto... policies)
      : Pool(Set::Make(std::move(policies)...), std::move(options)) {}

  static absl::Status Validate(const PoolOptions& options) {
    return Set::Validate(options);
  }
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_SINGLE_THREAD_EXECUTOR_H_
