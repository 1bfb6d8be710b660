#ifndef DROVER_RUNTIME_INTERNAL_TASK_DRAIN_MONITOR_H_
#define DROVER_RUNTIME_INTERNAL_TASK_DRAIN_MONITOR_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/outcome.h"

namespace drover::internal {

// Reports to an executor's error handler, once, if the executor makes no
// progress while it drains. The monitor has no thread: the threads that wait
// for the drain to end call Check from time to time.
class DrainMonitor {
 public:
  static constexpr Nanos kPatience = 10'000'000'000;

  // `progress` is any number that changes whenever the executor gets something
  // done. `describe` names the executor and says what it is waiting for.
  // Returns when to check again. Thread-safe.
  Nanos Check(int64_t progress, Nanos now, ErrorSink& sink,
              absl::FunctionRef<std::string()> describe);

 private:
  Mutex mutex_;
  int64_t progress_ = 0;
  Nanos since_ = kNever;  // When `progress_` was first seen.
  bool reported_ = false;
};

// How many tasks or jobs a message names at most.
inline constexpr size_t kMostNamed = 8;

// Returns a description of each of `jobs`, with a semicolon before each.
std::string DescribeJobs(const FutureCore::Inputs& jobs);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_DRAIN_MONITOR_H_
