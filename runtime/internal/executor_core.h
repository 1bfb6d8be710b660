#ifndef DROVER_RUNTIME_INTERNAL_EXECUTOR_CORE_H_
#define DROVER_RUNTIME_INTERNAL_EXECUTOR_CORE_H_

#include <atomic>
#include <stop_token>

#include "absl/status/status.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/future_word.h"
#include "drover/runtime/pool_stats.h"

namespace drover {
class Task;
}  // namespace drover

namespace drover::internal {

class FutureCore;

// How a task reaches an executor, which decides what happens if it is full.
enum class Entry {
  kExecute,  // The rejection policy applies.
  kTry,      // The task is refused and stays with the caller.
  // The policy applies, but the caller has just settled a future and must not
  // wait: two full pools that continue on each other would deadlock.
  kContinuation,
};

// What handles and futures know of an executor. It lives until the last of the
// pool object, its handles and its threads is gone.
class ExecutorCore {
 public:
  ExecutorCore(const ExecutorCore&) = delete;
  ExecutorCore& operator=(const ExecutorCore&) = delete;

  // Leaves `task` empty, unless `entry` is kTry and it is refused.
  virtual absl::Status Submit(Task& task, Entry entry) = 0;

  // Takes an error that nobody else will see.
  virtual void Report(const absl::Status& error) = 0;

  virtual PoolStats Stats() const = 0;
  virtual PoolState state() const = 0;

  // Called on one of this executor's threads that waits for `future`, which was
  // `seen` unclaimed and at home here. Runs it if it can. Returns when to ask
  // again, should the future not change before then.
  virtual Nanos RunAwaited(FutureCore& future, FutureWord::Snapshot seen) = 0;

  // Whether tasks never overlap, so that none can be run inside another.
  bool serial() const { return serial_; }

  // Triggered by ShutdownNow.
  std::stop_token stop_token() const { return stop_.get_token(); }

  void AddRef() { references_.fetch_add(1, std::memory_order_relaxed); }

  void DropRef() {
    // Acquire-release: the last owner sees what all the others did.
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

 protected:
  explicit ExecutorCore(bool serial) : serial_(serial) {}
  virtual ~ExecutorCore() = default;

  void RequestStop() { stop_.request_stop(); }

 private:
  const bool serial_;
  std::stop_source stop_;
  std::atomic<size_t> references_{1};
};

// Gives `error` to `host`, or to standard error for a task that was run by
// hand and so has none.
void ReportError(ExecutorCore* host, const absl::Status& error);

// Whether `error` is only a task's answer to the stop request of ShutdownNow.
bool AnswersShutdown(const ExecutorCore* host, const absl::Status& error);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_EXECUTOR_CORE_H_
