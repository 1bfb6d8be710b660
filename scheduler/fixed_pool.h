// A set number of threads and one queue. See Pool for what it can do.
//
//   drover::FixedPool<> pool(4);
//
// By default it has AvailableCpus() threads, 65,536 tasks may wait, and further
// submitters Block. It takes ThreadPool's policies, except for growth.

#ifndef DROVER_SCHEDULER_FIXED_POOL_H_
#define DROVER_SCHEDULER_FIXED_POOL_H_

#include <utility>

#include "absl/status/status.h"
#include "drover/scheduler/internal/config/policy_set.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/pool.h"
#include "drover/scheduler/pool_options.h"

namespace drover {

template <class... Policies>
class FixedPool final : public Pool {
  using Set = internal::PolicySet<internal::Preset::kFixed, Policies...>;
  static_assert(Set::kValid);

 public:
  FixedPool() : FixedPool(PoolOptions()) {}

  // `threads` replaces both counts in `options`.
  explicit FixedPool(int threads, PoolOptions options = {}, auto... policies)
      : FixedPool(internal::WithThreads(threads, std::move(options)),
                  std::move(policies)...) {}

  explicit FixedPool(PoolOptions options, auto... policies)
      : Pool(Set::Make(std::move(policies)...), std::move(options)) {}

  static absl::Status Validate(const PoolOptions& options) {
    return Set::Validate(options);
  }
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_FIXED_POOL_H_
