#include "drover/scheduler/internal/settings.h"

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/console.h"
#include "drover/runtime/internal/deadline.h"
#include "drover/runtime/unbounded.h"

namespace drover::internal {
namespace {

PoolOptions OrDie(absl::StatusOr<PoolOptions> options) {
  if (!options.ok()) Die(std::string(options.status().message()));
  return *std::move(options);
}

}  // namespace

Settings::Settings(const Blueprint& blueprint, PoolOptions options)
    : blueprint_(blueprint),
      initial_(std::make_shared<PoolOptions>(
          OrDie(blueprint.Resolve(std::move(options))))) {
  TryReplace(nullptr, initial_);
}

absl::Status Settings::Amend(const PoolOptions& change) {
  for (;;) {
    const Shared current = Current();
    absl::StatusOr<PoolOptions> amended = blueprint_.Amend(*current, change);
    if (!amended.ok()) return amended.status();
    if (TryReplace(current,
                   std::make_shared<PoolOptions>(*std::move(amended)))) {
      return absl::OkStatus();
    }
  }
}

Settings::Shared Settings::Current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

bool Settings::TryReplace(const Shared& expected, const Shared& options) {
  const int threads_to_keep =
      blueprint_.threads_to_keep(options->core_threads, options->max_threads);
  const std::lock_guard lock(mutex_);
  if (current_ != expected) return false;
  current_ = options;
  threads_to_keep_ = threads_to_keep;
  keep_alive_ = ToNanos(options->keep_alive);
  max_timers_ = options->max_timers;
  limits_ = {static_cast<int16_t>(options->core_threads),
             static_cast<int16_t>(options->max_threads),
             options->queue_capacity == kUnbounded
                 ? Limits::kNoBound
                 : static_cast<uint32_t>(options->queue_capacity)};
  return true;
}

}  // namespace drover::internal
