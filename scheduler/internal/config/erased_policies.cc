#include "drover/scheduler/internal/config/erased_policies.h"

#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {
namespace {

absl::StatusOr<PoolOptions> Checked(const ErasedPolicies& policies,
                                    absl::StatusOr<PoolOptions> options) {
  if (!options.ok()) return options;
  if (!policies.queue_grows &&
      options->queue_capacity >
          PoolOptions::kMaxCapacity - options->max_threads) {
    return Invalid(*options,
                   "queue_capacity must be bounded, and below 2^31 with "
                   "max_threads added, because this queue is preallocated");
  }
  if (options->keep_alive == absl::ZeroDuration() &&
      policies.threads_to_keep(options->core_threads, options->max_threads) <
          options->core_threads) {
    return Invalid(*options,
                   "keep_alive must be positive if core threads expire");
  }
  return options;
}

}  // namespace

absl::StatusOr<PoolOptions> ErasedPolicies::Resolve(PoolOptions options) const {
  return Checked(*this, internal::Resolve(preset, std::move(options)));
}

absl::StatusOr<PoolOptions> ErasedPolicies::Amend(
    const PoolOptions& current, const PoolOptions& change) const {
  absl::StatusOr<PoolOptions> amended =
      internal::Amend(preset, current, change);
  if (amended.ok() && !queue_grows &&
      amended->queue_capacity != current.queue_capacity) {
    return Invalid(current,
                   absl::StrCat("queue_capacity cannot change from ",
                                current.queue_capacity,
                                " because this queue is preallocated"));
  }
  return Checked(*this, std::move(amended));
}

}  // namespace drover::internal
