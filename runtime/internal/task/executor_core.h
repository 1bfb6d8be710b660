#ifndef DROVER_RUNTIME_INTERNAL_TASK_EXECUTOR_CORE_H_
#define DROVER_RUNTIME_INTERNAL_TASK_EXECUTOR_CORE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/base/stop_token.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/outcome.h"
#include "drover/runtime/internal/task/shared_hooks.h"
#include "drover/runtime/internal/task/submit_mode.h"
#include "drover/runtime/pool_stats.h"

namespace drover {
class Task;
struct TaskOptions;
}  // namespace drover

namespace drover::internal {

struct Context;
class FutureCore;
class JobList;
class JobRecord;
class TaskMetadata;
class WaitBoard;

struct MetadataDeleter {
  void operator()(TaskMetadata* metadata) const;
};
using MetadataPtr = std::unique_ptr<TaskMetadata, MetadataDeleter>;

// Why a waiting worker wants another thread to run a task in its place.
enum class SpareReason : uint8_t { kMayNotBeNeeded, kStackIsDeep };

// What handles and futures know of an executor. It lives until the last of the
// pool object, its handles and its threads is gone.
class ExecutorCore : public ErrorSink {
 public:
  // --- Tasks ---

  // Leaves `task` empty, unless `mode` is kTry and it is refused.
  virtual absl::Status Submit(Task& task, SubmitMode mode) = 0;

  // A quicker Submit, for one of this executor's own threads and a `task` that
  // has no metadata and that no other thread knows of. It takes the producer's
  // reference, or else returns false and does nothing.
  virtual bool TrySubmitNew(FutureCore& /*task*/) { return false; }

  // Whether the calling thread may add tasks now, if there is room.
  virtual bool accepting() const = 0;

  // Frees the room of `task`, which was cancelled while it was queued here.
  virtual void RemoveCancelled(FutureCore& /*task*/) {}

  // Calls `run` on one of this executor's threads, which may be between tasks.
  virtual void RunUnqueued(absl::FunctionRef<void()> run) { run(); }

  // A guest is a thread outside the executor that works on its own parallel
  // loop. RunAsGuest calls `run` on this thread, where WorkerIndex then works.
  virtual bool takes_guests() const { return false; }
  virtual absl::Status RunAsGuest(absl::FunctionRef<absl::Status()> run) {
    return run();
  }

  // --- Jobs: see job_list.h ---

  // Puts `job` in one of the executor's lists, and in its statistics if it is
  // `counted`. It never fails on one of the executor's threads, or while
  // another job is listed.
  virtual absl::Status AddJob(JobRecord& job, bool counted) = 0;

  // Queues `job`, which is listed here and resumable, whatever the bound.
  virtual void Resume(FutureCore& job) = 0;

  // Like Resume, for a job that wants the other queued work to go first.
  virtual void ResumeLast(FutureCore& job) { Resume(job); }

  // Takes the place of Resume for a job whose input is
  // ThreadContext::completing. Returns true if this thread will run the job
  // next, without queueing it. That run has no reference of its own.
  virtual bool TryResumeNext(FutureCore& /*job*/) { return false; }

  // For the innermost job on this thread, which wants to let other work go
  // first. Returns true if there is none, so that the job may simply go on.
  virtual bool TrySkipYield() { return false; }

  // Calls DropHold on `list`, which is one of this executor's, and lets the
  // executor terminate if nothing else keeps it.
  virtual void ReleaseHold(JobList& /*list*/) {}

  // Called when a job that was marked as traced ends or moves away.
  virtual void OnTracedJobLeft(const JobRecord& /*job*/) {}

  // Visits the lists that have this executor's jobs, and perhaps others.
  virtual void ForEachJobList(
      absl::FunctionRef<void(const JobList&)> visit) const = 0;

  // --- For a thread of this executor that waits: see dependency_waiter.h ---

  // Runs `future` on this thread, if it is still queued here.
  virtual void RunAwaited(FutureCore& future) = 0;

  // For a `future` that this executor holds back until some time: queues it if
  // that time has come, and otherwise returns the time. Gives kNever if there
  // is no need to ask again.
  virtual Nanos PollDelayed(FutureCore& /*future*/) { return kNever; }

  // Where its threads list themselves while they wait, or null.
  virtual WaitBoard* wait_board() { return nullptr; }

  // Whether a thread is about to take a task from the queue.
  virtual bool has_idle_thread() const { return false; }

  // Has another thread call RunAwaited. Returns a future that is ready when
  // that call has returned, or null if there is no thread to be had.
  virtual Ref<FutureCore> RunOnSpareThread(FutureCore& future,
                                           SpareReason reason);

  // For an executor that is nested in another: the job of that other executor
  // inside which its tasks run. It is called under a future's lock.
  virtual FutureCore* outer_job() { return nullptr; }

  // --- Time ---

  virtual Nanos Clock() const { return Now(); }
  virtual absl::Time WallClock() const;

  // Whether Clock is the system's. If it is not, tasks take none of its time,
  // and sleeping does not move it.
  virtual bool real_time() const { return true; }

  // For a waiter with nothing to run: whether Clock has reached `time`. An
  // executor that has a clock of its own may move it on to say yes.
  virtual bool TryReach(Nanos time) { return time <= Now(); }

  // --- Facts ---

  virtual PoolStats Stats() const = 0;
  virtual PoolState state() const = 0;
  virtual std::optional<int> WorkerIndex() = 0;

  // How many tasks it is worth running at once to finish a computation.
  virtual int parallelism() const = 0;

  // Whether its threads are those of a user's ExecutorBackend.
  virtual bool has_backend() const { return false; }

  // Whether tasks never overlap, so that none can be run inside another.
  bool serial() const { return serial_; }

  // The executor whose threads run the tasks: this one, or the outermost of
  // those that it is nested in.
  const ExecutorCore* root() const { return root_; }

  // Triggered by ShutdownNow. A copy writes to a count that all workers share.
  virtual const std::stop_token& stop_token() const { return stop_token_; }

  // Whether ShutdownNow has been called. This is true before it cancels
  // anything, whereas it triggers stop_token() last. JobRecord::Register relies
  // on the order of this load.
  bool halted() const { return root_->halted_.load(std::memory_order_seq_cst); }

  // --- Metadata ---

  // Whether even a task with no options has metadata here.
  bool needs_metadata() const { return needs_metadata_; }
  SharedHooks* hooks() const { return root_->hooks_.get(); }  // May be null.

  // For a task that is being asked for now. Null unless it needs_metadata().
  MetadataPtr NewMetadata() const {
    return needs_metadata_ ? MakeMetadata() : nullptr;
  }
  MetadataPtr NewMetadata(TaskOptions&& options);

  // The same for a task that is submitted later, with StartTimeout.
  MetadataPtr NewMetadataForLater(TaskOptions&& options);

  // The calling thread's context, or an empty one if there are no hooks.
  Context CaptureContext() const;

 protected:
  explicit ExecutorCore(bool serial) : serial_(serial) {}

  // The first and the last step of ShutdownNow.
  void MarkHalted() { halted_.store(true, std::memory_order_seq_cst); }
  void RequestStop() { stop_.request_stop(); }

  // For constructors. `hooks` may be empty.
  void RequireMetadata(const ContextHooks& hooks);
  void RunOnTopOf(const ExecutorCore& under);

 private:
  MetadataPtr MakeMetadata() const;

  const bool serial_;
  bool needs_metadata_ = false;
  Atomic<bool> halted_{false};
  const ExecutorCore* root_ = this;
  SharedHooks::Owner hooks_;
  std::stop_source stop_;
  const std::stop_token stop_token_ = stop_.get_token();
};

// PoolStats::submitted: each task is `running`, or is in one other count.
int64_t CountSubmitted(const PoolStats& stats, int64_t running);

// Whether `error` is only a task's answer to ShutdownNow.
bool AnswersShutdown(const ExecutorCore* host, const absl::Status& error);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_EXECUTOR_CORE_H_
