// Gives each task a thread at once, reusing idle ones: for tasks that mostly
// block. See Pool for what it can do.
//
//   drover::CachedPool<> pool;
//
// By default it has from 0 to 512 threads, which leave after 60 s of idleness,
// and no queue; further submitters Block. It takes ThreadPool's policies.

#ifndef DROVER_SCHEDULER_CACHED_POOL_H_
#define DROVER_SCHEDULER_CACHED_POOL_H_

#include <utility>

#include "absl/status/status.h"
#include "drover/scheduler/internal/config/policy_set.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/pool.h"
#include "drover/scheduler/pool_options.h"

namespace drover {

template <class... Policies>
class CachedPool final : public Pool {
  using Set = internal::PolicySet<internal::Preset::kCached, Policies...>;
  static_assert(Set::kValid);

 public:
  CachedPool() : CachedPool(PoolOptions()) {}

  explicit CachedPool(PoolOptions options, auto... policies)
      : Pool(Set::Make(std::move(policies)...), std::move(options)) {}

  static absl::Status Validate(const PoolOptions& options) {
    return Set::Validate(options);
  }
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_CACHED_POOL_H_
