#ifndef DROVER_RUNTIME_INTERNAL_EXECUTOR_CORE_H_
#define DROVER_RUNTIME_INTERNAL_EXECUTOR_CORE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/future_word.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/pool_stats.h"

namespace drover {
class Task;
struct ContextHooks;
struct TaskOptions;
}  // namespace drover

namespace drover::internal {

class FutureCore;
struct Envelope;

struct EnvelopeDeleter {
  void operator()(Envelope* envelope) const;
};
using EnvelopePtr = std::unique_ptr<Envelope, EnvelopeDeleter>;

// How a task reaches an executor, which decides what happens if it is full.
enum class Entry : uint8_t {
  kExecute,  // The rejection policy applies.
  kTry,      // The task is refused and stays with the caller.
  kOffer,    // The task is refused, and dropped.
  kForce,    // A pool accepts the task over its bound.
  // The policy applies, but the caller has just settled a future and must not
  // wait: two full pools that continue on each other would deadlock.
  kContinuation,
};

// What handles and futures know of an executor. It lives until the last of the
// pool object, its handles and its threads is gone.
class ExecutorCore : public RefCounted<ExecutorCore> {
 public:
  virtual ~ExecutorCore() = default;

  // Leaves `task` empty, unless `entry` is kTry and it is refused.
  virtual absl::Status Submit(Task& task, Entry entry) = 0;

  // Takes an error that nobody else will see.
  virtual void Report(const absl::Status& error) = 0;

  virtual PoolStats Stats() const = 0;
  virtual PoolState state() const = 0;
  virtual std::optional<int> WorkerIndex() const = 0;

  // Whether the calling thread may add tasks now, if there is room.
  virtual bool accepting() const = 0;

  // How many tasks it is worth running at once to finish a computation.
  virtual int parallelism() const = 0;

  // Called on one of this executor's threads that waits for `future`, which was
  // `seen` unclaimed and at home here. Runs it if it can. Returns when to ask
  // again, should the future not change before then: 0 for at once.
  virtual Nanos RunAwaited(FutureCore& future, FutureWord::Snapshot seen) = 0;

  // Calls `run` on one of this executor's threads, which may be between tasks.
  virtual void RunUnqueued(absl::FunctionRef<void()> run) { run(); }

  // For a task that is being asked for now: null, unless every task needs one.
  EnvelopePtr NewEnvelope() const {
    return encloses_ ? MakeEnvelope() : nullptr;
  }
  EnvelopePtr NewEnvelope(TaskOptions&& options);

  virtual Nanos Clock() const { return Now(); }
  virtual absl::Time WallClock() const;

  // If time here is not real, a waiter with nothing to run may be able to skip
  // it.
  virtual bool real_time() const { return true; }
  virtual bool TrySkipTo(Nanos /*time*/) { return false; }

  // Whether tasks never overlap, so that none can be run inside another.
  bool serial() const { return serial_; }

  // Triggered by ShutdownNow. A copy writes to a count that all workers share.
  virtual const std::stop_token& stop_token() const { return stop_token_; }

 protected:
  explicit ExecutorCore(bool serial) : serial_(serial) {}

  void RequestStop() { stop_.request_stop(); }

  // For constructors. `hooks` may be empty.
  void EncloseEveryTask(const ContextHooks& hooks);
  void ShareContextWith(const ExecutorCore& other);
  bool encloses_every_task() const { return encloses_; }

 private:
  EnvelopePtr MakeEnvelope() const;

  const bool serial_;
  bool encloses_ = false;
  std::shared_ptr<const ContextHooks> hooks_;
  std::stop_source stop_;
  const std::stop_token stop_token_ = stop_.get_token();
};

// PoolStats::submitted: each task is `running`, or is in one other count.
int64_t CountSubmitted(const PoolStats& stats, int64_t running);

// Gives `error` to `host`, or to standard error for a task that was run by
// hand and so has none.
void ReportError(ExecutorCore* host, const absl::Status& error);

// Whether `error` is only a task's answer to the stop request of ShutdownNow.
bool AnswersShutdown(const ExecutorCore* host, const absl::Status& error);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_EXECUTOR_CORE_H_
