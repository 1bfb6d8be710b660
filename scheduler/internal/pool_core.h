// The engine under all six executors.
//
//   Submit -> Admission -> Backlog -> IdleSet wakes -> Work runs, and frees
//                 |  \                   a worker      the task's room
//                 |   `-> Crew starts a thread for the task
//                 `-----> Gate: no room, so the rejection policy decides
//
// By itself it is a ThreadPool. StealingCore and TimerCore add other sources of
// work through the hooks below. Its five jobs have a file each: pool_submit.cc,
// pool_work.cc, pool_resize.cc, pool_observe.cc, and pool_core.cc for the life
// cycle.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_CORE_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_CORE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/error_log.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/fork.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/future_word.h"
#include "drover/runtime/internal/idle_set.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/internal/thread_context.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/admission.h"
#include "drover/scheduler/internal/backlog.h"
#include "drover/scheduler/internal/blueprint.h"
#include "drover/scheduler/internal/crew.h"
#include "drover/scheduler/internal/gate.h"
#include "drover/scheduler/internal/preset.h"
#include "drover/scheduler/internal/sampler.h"
#include "drover/scheduler/internal/settings.h"
#include "drover/scheduler/internal/worker.h"
#include "drover/scheduler/load_snapshot.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

class PoolCore : public Employer {
 public:
  PoolCore(Blueprint blueprint, PoolOptions options);

  absl::Status Submit(Task& task, Entry entry) override;
  void Report(const absl::Status& error) final;
  PoolStats Stats() const final;
  PoolState state() const final { return crew_.state(); }
  std::optional<int> WorkerIndex() const final;
  bool accepting() const final {
    return Accepts(state() != PoolState::kRunning);
  }
  int parallelism() const final;
  Nanos RunAwaited(FutureCore& future, FutureWord::Snapshot seen) override;

  void RunUnqueued(absl::FunctionRef<void()> run) final;

  // See Pool for these.
  void Shutdown();
  std::vector<Task> ShutdownNow();
  absl::Status AwaitTermination(absl::Duration timeout);
  bool Prestart();
  absl::Status Reconfigure(const PoolOptions& change);
  std::vector<RunningTask> Snapshot() const;
  absl::StatusOr<LoadSnapshot> MeasureLoad();
  PoolOptions options() const { return settings_.current(); }

  // For BlockingRegion, on a worker.
  void BeginBlocking();
  void EndBlocking();

  // The pool object's destructor.
  void Dispose();

  // Sees to it that a worker will find the work that the caller has published.
  void Announce() {
    if (idle_.WantsWorker()) [[unlikely]] {
      WakeOrHire();
    }
  }

 protected:
  // --- Hooks for other sources of work ---

  std::unique_ptr<Worker> NewWorker() override;
  void Work(Worker& worker) override;

  // Runs one piece of work, if there is any, after calling StopSearching.
  virtual bool RunNext(Worker& worker);

  // Whether RunNext would find something. Sequentially consistent.
  virtual bool HasWork() const { return !backlog_.empty(); }

  // Whether an idle worker has anything to do, be it only to set an alarm.
  virtual bool NeedsWorker() const { return HasWork(); }

  // Around each sleep. A worker that is given an alarm does not retire.
  virtual Nanos SetAlarm(Worker& /*worker*/) { return kNever; }
  virtual void ClearAlarm(Worker& /*worker*/) {}

  // Retires the calling worker if the pool can spare it and is either closed or
  // above the threads it keeps.
  virtual bool TryRetireIdle();

  virtual void OnShutdown() {}
  virtual void OnDispose() {}
  virtual void OnReconfigure() {}

  // For ShutdownNow: removes the tasks that are in no backlog.
  virtual std::vector<Task> TakeUnqueued() { return {}; }

  // Adds what the subclass counts for itself.
  virtual void AddStats(PoolStats& /*stats*/) const {}

  // --- For subclasses to use ---

  bool OnOwnWorker() const { return this_thread.executor == this; }

  // accepting(), for a caller that has read whether the pool is `closed`.
  bool Accepts(bool closed) const {
    return !closed || (OnOwnWorker() && !crew_.halted());
  }

  // Passes `task` through `gate`, or deals with its refusal.
  absl::Status Enter(Gate& gate, Task& task, Entry entry);

  // Puts `task` in `backlog`, or leaves it and fails. Its room is the caller's
  // to take before, and to free after a failure.
  bool Enqueue(Task& task, Backlog& backlog);

  // Frees the room of a task that no worker ran.
  void ReleaseUnrun();

  // Counts an eviction and settles the future, which the caller has claimed.
  void Evict(FutureCore& future);

  // Runs the next task of `backlog`, if it has one.
  bool RunFrom(Worker& worker, Backlog& backlog);

  // Runs a task that has left a backlog.
  void RunTask(Worker& worker, Task& task, bool local, Sample sample);

  void StartSearching(Worker& worker) { idle_.StartSearching(worker.member); }
  void StopSearching(Worker& worker);

  // Crew::Hire for a thread with no first task. A failure is reported.
  bool HireIdle(Crew::Opening opening);

  absl::Status ErrorAbout(absl::StatusCode code, absl::string_view what) const;
  absl::Status NoThreadError(const absl::Status& cause) const;
  absl::Status ForkedError() const;

  const ForkWatch fork_;
  const Blueprint blueprint_;
  Settings settings_;
  const absl::Status closed_error_;
  Admission admission_;
  IdleSet idle_;
  Backlog backlog_;
  Crew crew_;

  // The outcomes that no worker counts for itself.
  struct alignas(kFalseSharingRange) Counters {
    Atomic<int64_t> found_full{0};
    Atomic<int64_t> rejected{0};
    Atomic<int64_t> ran_in_caller{0};
    Atomic<int64_t> evicted{0};
    Atomic<int64_t> expired{0};
    Atomic<int64_t> shed{0};
    Atomic<int64_t> cancelled{0};
    Atomic<int64_t> handed_back{0};
    Atomic<int64_t> drained_locally{0};
    Atomic<int64_t> unhandled_errors{0};
    Atomic<int64_t> spares_denied{0};
  } counters_;

 private:
  class TaskGate final : public Gate {
   public:
    explicit TaskGate(PoolCore& pool);
    Attempt TryEnter(Task& task, bool over_bound) override;
    Attempt ReplaceOldest(Task& task) override;

   private:
    PoolCore& pool_;
  };

  // pool_submit.cc
  Verdict Judge(const Census& census, Limits limits) const;
  Verdict TryAdmit(Limits limits);
  bool AdmitPlainly();
  void Prepare(Task& task, Entry entry);
  absl::Status EnqueueAdmitted(Task& task);
  absl::Status EnqueueLocally(Worker& worker, Task& task);
  absl::Status PushError(const Backlog& backlog) const;
  absl::Status Overflowed(Gate& gate, Task& task, Entry entry);
  void RefuseTask(Task& task, const absl::Status& reason, Entry entry);

  void WakeOrHire();

  // pool_work.cc
  void RunClaimed(Worker& worker, FutureCore& future, bool local,
                  Sample sample);
  void DropClaimed(Worker& worker, FutureCore& future, bool local,
                   Atomic<int64_t>& counter, const absl::Status& reason);
  bool ShouldShed(const Envelope& envelope);
  void NoteStaleEntry(Worker& worker);
  void WakeHelp();
  int CountBusy() const { return crew_.threads() - idle_.idle(); }

  void Release(Worker& worker, bool local);
  void CountCompleted(Worker& worker, bool local, bool succeeded);
  bool TryRetireSurplus(Worker& worker);
  bool Spin(Worker& worker, int64_t streak);
  bool Park(Worker& worker);
  Nanos ExpiryOf(Worker& worker) const;
  bool Expire(Worker& worker);

  // pool_observe.cc
  bool RunTimed(Worker& worker, Sample sample, const Envelope* envelope,
                absl::FunctionRef<bool()> run);
  int64_t CountUnfinished() const;
  absl::Duration OldestWait(bool any_queued) const;
  std::string DescribeWhatIsLeft() const;

  // pool_core.cc
  void Close(bool halt);
  void HandBack(Backlog& backlog, std::vector<Task>& tasks);
  void HandBack(Task& task, std::vector<Task>& tasks);
  void ForEachBacklog(absl::FunctionRef<void(Backlog&)> visit);

  // pool_resize.cc
  void StaffWaitingWork();

  // Whether work can appear without passing admission, which starts threads.
  bool has_unadmitted_work() const {
    return blueprint_.preset == Preset::kStealing ||
           HasTimers(blueprint_.preset);
  }

  const absl::Status evicted_error_;
  const absl::Status shed_error_;
  const absl::Status no_memory_error_;
  const int cpus_;                            // That its threads may run on.
  mutable Atomic<int> cpus_within_quota_{0};  // Zero until it is needed.
  alignas(kFalseSharingRange) TaskGate gate_;
  Atomic<bool> disposed_{false};
  Atomic<bool> measured_{false};  // Whether MeasureLoad was ever called.
  mutable OldestWaitEstimator oldest_wait_;
  ErrorLog log_;
};

// `handle` must have come from a Pool.
inline PoolCore& PoolCoreOf(const Executor& handle) {
  return static_cast<PoolCore&>(*CoreOf(handle));
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_CORE_H_
