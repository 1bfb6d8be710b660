#include "drover/scheduler/internal/config/live_options.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/base/console.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/unbounded.h"

namespace drover::internal {
namespace {

PoolOptions OrDie(absl::StatusOr<PoolOptions> options) {
  if (!options.ok()) Die(std::string(options.status().message()));
  return *std::move(options);
}

}  // namespace

LiveOptions::LiveOptions(const ErasedPolicies& policies, PoolOptions options)
    : policies_(policies),
      initial_(std::make_shared<PoolOptions>(
          OrDie(policies.Resolve(std::move(options))))) {
  TryReplace(nullptr, initial_);
}

absl::Status LiveOptions::Amend(const PoolOptions& change) {
  for (;;) {
    const Shared current = Current();
    absl::StatusOr<PoolOptions> amended = policies_.Amend(*current, change);
    if (!amended.ok()) return amended.status();
    if (TryReplace(current,
                   std::make_shared<PoolOptions>(*std::move(amended)))) {
      return absl::OkStatus();
    }
  }
}

LiveOptions::Shared LiveOptions::Current() const {
  const MutexLock lock(mutex_);
  return current_;
}

bool LiveOptions::TryReplace(const Shared& expected, const Shared& options) {
  const int threads_to_keep =
      policies_.threads_to_keep(options->core_threads, options->max_threads);
  const MutexLock lock(mutex_);
  if (current_ != expected) return false;
  current_ = options;
  threads_to_keep_ = threads_to_keep;
  keep_alive_ = ToNanos(options->keep_alive);
  max_timers_ = options->max_timers;
  PublishLimits();
  return true;
}

bool LiveOptions::CountBlocked(int change) {
  const MutexLock lock(mutex_);
  const int before = blocked_.fetch_add(change);
  PublishLimits();
  return std::max(before, before + change) <= current_->max_spare_threads;
}

bool LiveOptions::TryAddStandIn(bool capped) {
  const MutexLock lock(mutex_);
  if (capped && blocked() + stand_ins_ >= current_->max_spare_threads) {
    return false;
  }
  ++stand_ins_;
  PublishLimits();
  return true;
}

void LiveOptions::RemoveStandIn() {
  const MutexLock lock(mutex_);
  --stand_ins_;
  PublishLimits();
}

void LiveOptions::PublishLimits() {
  const PoolOptions& options = *current_;
  const int for_blocked = std::min(blocked(), options.max_spare_threads);
  const int spares = for_blocked + stand_ins_;
  index_limit_ =
      std::max(index_limit_.load(), options.max_threads + for_blocked);
  const auto raised = [spares](int threads) {
    return static_cast<int16_t>(
        std::min(threads + spares, PoolOptions::kMaxThreads));
  };
  // While any spare is allowed, the core size is taken to be at least one
  // before it is raised. Otherwise a pool with no core threads would start no
  // thread for a task when all of its threads are blocked.
  limits_ = {raised(std::max(options.core_threads, std::min(spares, 1))),
             raised(options.max_threads),
             options.queue_capacity == kUnbounded
                 ? Limits::kNoBound
                 : static_cast<uint32_t>(options.queue_capacity)};
}

}  // namespace drover::internal
