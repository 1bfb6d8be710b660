#ifndef DROVER_SCHEDULER_INTERNAL_POOL_WORK_SOURCE_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_WORK_SOURCE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {

// Somewhere besides the shared queue that a pool's workers get work from: each
// other, or timers. A pool has the sources that it needs, in any combination.
class WorkSource {
 public:
  virtual ~WorkSource() = default;

  // --- Finding work ---

  // Runs one piece of work, after calling PoolShared::StopSearching. Returns
  // false if it ran none, and the next source or the shared queue is then
  // asked.
  virtual bool RunNext(Worker& worker) = 0;

  // Whether RunNext would find something. Sequentially consistent.
  virtual bool HasWork() const = 0;

  // Like HasWork, which may say yes when in doubt, but exact. Every worker must
  // be asleep.
  virtual bool HasWorkWhileAsleep() const { return HasWork(); }

  // At least how many more workers it could keep busy now.
  virtual int64_t CountWanted() const { return 0; }

  // Whether an idle worker has anything to do, be it only to set an alarm.
  virtual bool NeedsWorker() const { return HasWork(); }

  // Whether the next step of `worker` might run something from here, even if a
  // job of its own were waiting to resume.
  virtual bool HasWorkFor(const Worker& /*worker*/) const { return HasWork(); }

  // Like NeedsWorker, but leaves out the tasks in the run queue of `worker`.
  virtual bool HasWorkBesides(const Worker& /*worker*/) const {
    return NeedsWorker();
  }

  // Moves to the shared queue the tasks that must start before one that is
  // being submitted. It is called only after TaskIntake::PollBeforeEachSubmit.
  virtual void Poll() {}

  // As in ExecutorCore.
  virtual Nanos PollDelayed(FutureCore& /*future*/) { return kNever; }

  // --- A worker's life ---

  // A worker with the state that this source needs. Null if it needs none, as
  // must be so for all sources but one.
  virtual std::unique_ptr<Worker> NewWorker() { return nullptr; }

  // These are called on the worker's thread, around all its work.
  virtual void OnThreadStart(Worker& /*worker*/) {}
  virtual void OnThreadExit(Worker& /*worker*/) {}

  // These are called around each sleep. A worker that is given an alarm wakes
  // by then, and does not retire.
  virtual Nanos SetAlarm(Worker& /*worker*/) { return kNever; }
  virtual void ClearAlarm(Worker& /*worker*/) {}

  // Returns `try_retire()`, or false if the source needs the calling worker.
  virtual bool IfWorkerIsSpare(absl::FunctionRef<bool()> try_retire) {
    return try_retire();
  }

  // --- The pool's life ---

  virtual void OnReconfigure() {}
  virtual void OnShutdown() {}
  virtual void OnDispose() {}

  // For ShutdownNow: moves to `tasks` those that are in no run queue.
  virtual void Drain(std::vector<Task>& /*tasks*/) {}

  // Adds what the source counts for itself.
  virtual void AddStats(PoolStats& /*stats*/) const {}
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_WORK_SOURCE_H_
