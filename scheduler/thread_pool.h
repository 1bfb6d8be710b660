// The general executor, with the JDK's rules of admission. See Pool for what it
// can do.
//
//   drover::ThreadPool<drover::CallerRuns> pool(
//       {.name = "rpc", .core_threads = 4, .max_threads = 16});
//
// A task takes the first of these that applies:
//
//   1. a new thread, if there are fewer than core_threads, or none
//   2. an idle thread
//   3. a place in the queue
//   4. a new thread, if there are fewer than max_threads
//   5. whatever the rejection policy decides
//
// The template arguments are policies, at most one of each kind, in any order:
//
//   queue           LockFreeQueue<Task> by default; see queues/queue.h
//   rejection       Abort by default; see policies/rejection.h
//   keep-alive      KeepCore by default; see policies/keep_alive.h
//   growth          QueueFirst by default; GrowFirst swaps 3 and 4
//   shedding        none by default; see policies/shedding.h
//   thread factory  see policies/thread_factory.h
//
// As on every executor, policies that have state are passed to the constructor
// after the options, and the constructor dies if Validate would fail.

#ifndef DROVER_SCHEDULER_THREAD_POOL_H_
#define DROVER_SCHEDULER_THREAD_POOL_H_

#include <utility>

#include "absl/status/status.h"
#include "drover/scheduler/internal/config/policy_set.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/pool.h"
#include "drover/scheduler/pool_options.h"

namespace drover {

template <class... Policies>
class ThreadPool final : public Pool {
  using Set = internal::PolicySet<internal::Preset::kThreadPool, Policies...>;
  static_assert(Set::kValid);

 public:
  ThreadPool() : ThreadPool(PoolOptions()) {}

  explicit ThreadPool(PoolOptions options, auto... policies)
      : Pool(Set::Make(std::move(policies)...), std::move(options)) {}

  static absl::Status Validate(const PoolOptions& options) {
    return Set::Validate(options);
  }
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_THREAD_POOL_H_
