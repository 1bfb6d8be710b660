#ifndef DROVER_SCHEDULER_INTERNAL_CONFIG_LIVE_OPTIONS_H_
#define DROVER_SCHEDULER_INTERNAL_CONFIG_LIVE_OPTIONS_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/unbounded.h"
#include "drover/scheduler/internal/config/erased_policies.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

// The options that admission depends on. They fit in one word, so that a
// submission sees all of a change or none of it.
struct alignas(sizeof(uint64_t)) Limits {
  static constexpr uint32_t kNoBound = UINT32_MAX;

  int64_t capacity() const { return bound == kNoBound ? kUnbounded : bound; }

  int16_t core;
  int16_t max;
  uint32_t bound;
};

// The options in force. Thread-safe.
class LiveOptions {
 public:
  // Dies if `options` do not suit `policies`.
  LiveOptions(const ErasedPolicies& policies, PoolOptions options);

  // Applies the numbers that `change` sets. On an error, nothing changes.
  absl::Status Amend(const PoolOptions& change);

  // Adds `change`, which is 1 or -1, to the number of workers in a
  // BlockingRegion. The thread limits rise by one for each, up to
  // max_spare_threads. Returns whether the limits changed.
  bool CountBlocked(int change);
  int blocked() const { return blocked_.load(); }

  // Counts a stand-in, which is a spare thread that runs a task in place of a
  // waiting worker. The limits rise by one for each. If `capped`, fails when
  // max_spare_threads are in use.
  bool TryAddStandIn(bool capped);
  void RemoveStandIn();

  // Every worker index is below this. Stand-ins do not raise it.
  const Atomic<int>& index_limit() const { return index_limit_; }

  PoolOptions current() const { return *Current(); }

  // The options that the pool was made with. Use them only for the fields that
  // never change.
  const PoolOptions& initial() const { return *initial_; }

  Limits limits() const { return limits_.load(); }
  int threads_to_keep() const { return threads_to_keep_.load(); }
  Nanos keep_alive() const { return keep_alive_.load(); }
  int64_t max_timers() const { return max_timers_.load(); }

 private:
  using Shared = std::shared_ptr<const PoolOptions>;

  Shared Current() const;

  // Returns false if the options are no longer `expected`.
  bool TryReplace(const Shared& expected, const Shared& options);

  void PublishLimits();

  const ErasedPolicies& policies_;
  const Shared initial_;

  Atomic<Limits> limits_;
  Atomic<int> threads_to_keep_;
  Atomic<Nanos> keep_alive_;
  Atomic<int64_t> max_timers_;
  Atomic<int> blocked_{0};
  Atomic<int> index_limit_{0};

  // Options hold users' callbacks, so they are copied outside the lock.
  mutable Mutex mutex_;
  Shared current_;
  int stand_ins_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_CONFIG_LIVE_OPTIONS_H_
