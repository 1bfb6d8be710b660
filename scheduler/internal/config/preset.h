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

// `options` with nothing left out, or what is wrong with them.
absl::StatusOr<PoolOptions> Resolve(Preset preset, PoolOptions options);

// `current` with the numbers that `change` sets, or what is wrong with that.
absl::StatusOr<PoolOptions> Amend(Preset preset, const PoolOptions& current,
                                  const PoolOptions& change);

// `options` for exactly that many threads.
PoolOptions WithThreads(int threads, PoolOptions options);

// `pool "name"`, escaped so that any name stays inside the quotes.
std::string Describe(const PoolOptions& options);

// kInvalidArgument about the pool that has `options`.
absl::Status Invalid(const PoolOptions& options, absl::string_view problem);

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_CONFIG_PRESET_H_
