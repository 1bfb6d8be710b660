// Each executor's defaults, and its rules for options.

#ifndef DROVER_SCHEDULER_INTERNAL_CONFIG_PRESET_H_
#define DROVER_SCHEDULER_INTERNAL_CONFIG_PRESET_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "drover/scheduler/internal/config/pool_traits.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

enum class Preset : uint8_t {
  kThreadPool,
  kFixed,
  kSingle,
  kCached,
  kStealing,
  kStealingScheduled,
  kScheduled,
  kSingleScheduled,
};

constexpr PoolTraits TraitsOf(Preset preset) {
  switch (preset) {
    case Preset::kThreadPool:
    case Preset::kCached:
      return {.elastic = true};
    case Preset::kFixed:
      return {};
    case Preset::kSingle:
      return {.serial = true};
    case Preset::kStealing:
      return {.steals = true};
    case Preset::kStealingScheduled:
      return {.steals = true, .has_timers = true};
    case Preset::kScheduled:
      return {.has_timers = true};
    case Preset::kSingleScheduled:
      return {.serial = true, .has_timers = true};
  }
  return {};
}

// Returns `options` with the defaults filled in, or an error if they are
// invalid.
absl::StatusOr<PoolOptions> Resolve(Preset preset, PoolOptions options);

// Returns `current` with the numbers that `change` sets, or an error if the
// change is not allowed.
absl::StatusOr<PoolOptions> Amend(Preset preset, const PoolOptions& current,
                                  const PoolOptions& change);

// Returns `options` with both core_threads and max_threads set to `threads`.
PoolOptions WithThreads(int threads, PoolOptions options);

// `pool "name"`, escaped so that any name stays inside the quotes.
std::string Describe(const PoolOptions& options);

// Returns a kInvalidArgument error that names the pool and `problem`.
absl::Status Invalid(const PoolOptions& options, absl::string_view problem);

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_CONFIG_PRESET_H_
