// A record of the latest tasks that some pools ran, for Perfetto or
// chrome://tracing.
//
//   auto trace = std::make_shared<drover::Trace>();
//   drover::FixedPool<> pool(4, {.name = "rpc", .trace = trace});
//   ...
//   std::ofstream("trace.json") << trace->ToJson();
//
// A thread's track has each run of a task, and each resumption of a job. A job
// also has a span of its own, from its start to its end, on a track for jobs.
// One that moves has a span for its stay on each traced pool.
//
// A traced pool times every task, and takes a lock and makes two allocations
// for each. Thread-safe.

#ifndef DROVER_SCHEDULER_TRACE_H_
#define DROVER_SCHEDULER_TRACE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover {
namespace internal {
class PoolJobs;
class PoolMonitor;
}  // namespace internal

class Trace {
 public:
  static constexpr size_t kMaxNameBytes = 128;

  // Keeps the last `capacity` runs and jobs, the jobs that have not ended, and
  // kMaxNameBytes of each name.
  explicit Trace(size_t capacity = 65'536) : capacity_(capacity) {}

  // In Chrome's trace-event format. A run's category is its pool's name, and a
  // job's is "job". The pools' workers wait while it copies the events.
  std::string ToJson() const;

 private:
  friend class internal::PoolJobs;
  friend class internal::PoolMonitor;

  struct Event {
    std::string pool;
    std::string task;
    int thread_id;
    internal::Nanos start;
    internal::Nanos end;
    const void* job;  // Identifies the job, or is null for a run.
  };

  void Add(absl::string_view pool, absl::string_view task, int thread_id,
           internal::Nanos start, internal::Nanos end);
  void BeginJob(const void* job, absl::string_view pool, absl::string_view task,
                internal::Nanos start);
  void EndJob(const void* job, internal::Nanos end);

  void Keep(Event event);  // Needs `mutex_`.
  static std::string Clip(absl::string_view name) {
    return std::string(name.substr(0, kMaxNameBytes));
  }

  const size_t capacity_;
  mutable internal::Mutex mutex_;
  std::deque<Event> events_;
  std::map<const void*, Event> unfinished_jobs_;
  int64_t overwritten_ = 0;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_TRACE_H_
