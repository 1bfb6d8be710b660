// A record of the latest tasks that some pools ran, for Perfetto or
// chrome://tracing.
//
//   auto trace = std::make_shared<drover::Trace>();
//   drover::FixedPool<> pool(4, {.name = "rpc", .trace = trace});
//   ...
//   std::ofstream("trace.json") << trace->ToJson();
//
// A traced pool times every task, and takes a lock and makes two allocations
// for each. Thread-safe.

#ifndef DROVER_SCHEDULER_TRACE_H_
#define DROVER_SCHEDULER_TRACE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>

#include "absl/strings/string_view.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover {
namespace internal {
class PoolMonitor;
}  // namespace internal

class Trace {
 public:
  static constexpr size_t kMaxNameBytes = 128;

  // Keeps the last `capacity` tasks, and kMaxNameBytes of each name.
  explicit Trace(size_t capacity = 65'536) : capacity_(capacity) {}

  // In Chrome's trace-event format. A task's category is its pool's name.
  // The pools' workers wait while it copies the events.
  std::string ToJson() const;

 private:
  friend class internal::PoolMonitor;

  struct Event {
    std::string pool;
    std::string task;
    int thread_id;
    internal::Nanos start;
    internal::Nanos end;
  };

  void Add(absl::string_view pool, absl::string_view task, int thread_id,
           internal::Nanos start, internal::Nanos end);

  const size_t capacity_;
  mutable internal::Mutex mutex_;
  std::deque<Event> events_;
  int64_t overwritten_ = 0;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_TRACE_H_
