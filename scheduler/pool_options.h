#ifndef DROVER_SCHEDULER_POOL_OPTIONS_H_
#define DROVER_SCHEDULER_POOL_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/policies/thread_factory.h"
#include "drover/runtime/context_hooks.h"
#include "drover/runtime/unbounded.h"  // IWYU pragma: export

namespace drover {

class Trace;

// The numbers behind a pool. Behaviour is chosen by policies, which are types.
//
//   drover::ThreadPool<> pool({.name = "rpc", .core_threads = 4,
//                              .max_threads = 16, .queue_capacity = 1000});
//
// A number that is left out takes the executor's own default, and in
// Reconfigure it keeps its value. The defaults given here are ThreadPool's.
struct PoolOptions {
  // What a number holds if it was left out.
  static constexpr int kUnset = std::numeric_limits<int>::min() + 1;
  static constexpr absl::Duration kUnsetDuration = absl::Seconds(kUnset);

  static constexpr int64_t kDefaultCapacity = 65'536;
  static constexpr int kMaxThreads = 32'767;
  static constexpr int64_t kMaxCapacity = std::numeric_limits<int32_t>::max();

  // These presets are starting points, which Diagnose can refine. N is
  // AvailableCpus().

  // N threads, and 256 waiting tasks for each.
  static PoolOptions CpuBound();
  // `threads_per_cpu` times N threads, and 256 waiting tasks for each. Tasks
  // that block for k times as long as they compute can use k + 1 threads for
  // each CPU.
  static PoolOptions IoBound(int threads_per_cpu = 2);
  // 2N to 16N threads and no queue, so a task starts at once or meets the
  // rejection policy.
  static PoolOptions LatencyFirst();
  // N + 1 threads, and a queue of 65,536 that never lets them run dry.
  static PoolOptions ThroughputFirst();

  // Appears in thread names and errors. By default "drover".
  std::string name = {};

  // Up to this many threads, every task gets a new one. By default
  // AvailableCpus(), or `max_threads` if that is less.
  int core_threads = kUnset;

  // By default `core_threads`, and at least 1.
  int max_threads = kUnset;

  // How many tasks may wait for a thread: from 0 to kMaxCapacity, or
  // kUnbounded. By default 65,536.
  int64_t queue_capacity = kUnset;

  // How long a thread idles before the keep-alive policy may let it go. Memory
  // that the queue kept from a burst goes then too. By default 60 s.
  absl::Duration keep_alive = kUnsetDuration;

  // For scheduled executors: how many timers may be unfinished at once. From 1
  // to kMaxCapacity, or kUnbounded. By default 16,777,216.
  int64_t max_timers = kUnset;

  // How many threads the pool may have beyond max_threads, to stand in for
  // workers that are in a BlockingRegion, or that wait for a time-out or a
  // WhenAny. By default 256; always 0 on a single-thread executor.
  int max_spare_threads = kUnset;

  // Gets the errors that nobody else will see: those of tasks with no future,
  // of futures that are destroyed unread, of periodic tasks, and of starting a
  // thread. It is called on any thread, on several at once, with no lock held.
  //
  // Without one, and once the pool is destroyed and its threads are gone, such
  // errors go to standard error at a limited rate.
  std::function<void(const absl::Status&)> on_error = {};

  ThreadOptions thread = {};

  // With either of these, each task costs two more allocations.
  ContextHooks context = {};
  std::shared_ptr<Trace> trace = {};

  // kInvalidArgument, naming the field, unless these suit a ThreadPool. Each
  // executor has a static Validate that adds its own rules, and its constructor
  // dies with the same message.
  absl::Status Validate() const;
};

// PoolOptions may be the type of an Abseil flag, with the name and the numbers:
//
//   ABSL_FLAG(drover::PoolOptions, rpc_pool, {}, "The pool for requests");
//   --rpc_pool=core_threads=4,max_threads=16,queue_capacity=unbounded,keep_alive=30s
//
// Spaces and case do not matter, except within the name, which may have C
// escapes.
bool AbslParseFlag(absl::string_view text, PoolOptions* options,
                   std::string* error);
std::string AbslUnparseFlag(const PoolOptions& options);

}  // namespace drover

#endif  // DROVER_SCHEDULER_POOL_OPTIONS_H_
