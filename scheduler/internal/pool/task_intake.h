// How a task gets into a pool.
//
//   Submit -+- on a stealing worker ----> that worker's own queue
//           +- Admission has room ------> the shared queue
//           +- a thread may be added ---> it is that thread's first task
//           `- the pool is full --------> the rejection policy

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_TASK_INTAKE_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_TASK_INTAKE_H_

#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/deadline_index.h"
#include "drover/runtime/internal/task/submit_mode.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/config/live_options.h"
#include "drover/scheduler/internal/pool/admission.h"
#include "drover/scheduler/internal/pool/overflow.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/run_queue.h"
#include "drover/scheduler/internal/pool/stale_entries.h"
#include "drover/scheduler/internal/pool/submit_guard.h"
#include "drover/scheduler/internal/pool/work_source.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {

// Thread-safe. It is itself the pool's limit on tasks.
class TaskIntake final : private CapacityLimit {
 public:
  TaskIntake(PoolShared& pool, StaleEntries& stale_entries);

  // As in ExecutorCore.
  absl::Status Submit(Task& task, SubmitMode mode);

  // A quicker Submit for a worker of this pool, in two steps. If the first
  // returns true, the caller marks its new task with InitQueued, and passes the
  // task's reference to the second. In between it may show the task to others.
  // It may also push the task to the worker's forks, and must say so. The task
  // must have no metadata.
  bool MaySubmitLocally(const Worker& worker) const {
    return worker.local != nullptr && !prepares_ && !pool_.forked() &&
           worker.over_bound < kOverBoundAllowance && !pool_.threads.halted();
  }
  void SubmitLocally(Worker& worker, FutureCore& task, bool pushed_as_fork);

  // A coroutine that has resumed may be a server's loop, whose tasks must keep
  // their order. So none of them is a fork.
  static bool IsInResumedCoroutine(const Worker& worker) {
    return worker.resumed.value() > 0 &&
           RunScope::InnermostIs(RunScope::Kind::kCoroutine);
  }

  // --- For work sources ---

  // Has each Submit call source.Poll() first. Only before the pool is used.
  void PollBeforeEachSubmit(WorkSource& source);

  // Admits `task` under `limit`, or deals with its refusal.
  absl::Status Enter(CapacityLimit& limit, Task& task, SubmitMode mode);

  // Puts `task` in `run_queue`, or leaves it and fails. Its room is the
  // caller's to take before, and to free after a failure.
  bool Enqueue(Task& task, RunQueue& run_queue);

  // Counts an eviction and settles the future, which the caller has claimed.
  void Evict(FutureCore& future);

 private:
  AdmitResult TryEnter(Task& task, bool over_bound) override;
  AdmitResult ReplaceOldest(Task& task) override;
  bool RemoveExpired() override;
  Nanos next_expiry() const override { return deadlines_.earliest(); }

  AdmitDecision Decide(const PoolCounts& counts, Limits limits) const;
  AdmitDecision TryAdmit(Limits limits);
  bool AdmitPlainly();
  absl::StatusOr<bool> StartThreadFor(Task& task, int ceiling);
  void Prepare(Task& task, SubmitMode mode);
  absl::Status EnqueueAdmitted(Task& task);
  void MarkQueued(FutureCore& future, bool takes_room);
  bool Push(Task& task, RunQueue& run_queue);
  void SubmitToOwnQueue(Worker& worker, FutureCore& task);
  void AnnounceOwn(Worker& worker);
  static bool IsFork(const Task& task, const Worker& worker);
  absl::Status EnqueueLocally(Worker& worker, Task& task);
  void HoldBackProducer(Worker& worker);
  AdmitResult EnterWhileDraining(Task& task);
  absl::Status PushError(const RunQueue& run_queue) const;
  absl::Status Overflowed(CapacityLimit& limit, Task& task, SubmitMode mode);
  AdmitResult TryRunInCaller(Task& task);
  std::optional<RoomWait> PlanWait(const CapacityLimit& limit, const Task& task,
                                   SubmitMode mode);
  void RefuseTask(Task& task, const absl::Status& reason, SubmitMode mode);

  PoolShared& pool_;
  StaleEntries& stale_entries_;
  bool prepares_;  // Whether Prepare has anything to do.
  WorkSource* polled_ = nullptr;

  // These are made once, since copying a Status does not allocate.
  const absl::Status evicted_error_;
  const absl::Status no_memory_error_;

  alignas(kFalseSharingRange) DeadlineIndex deadlines_{pool_.executor};
};

// The path of most submissions. It is here so that PoolCore::Submit can inline
// it.

inline absl::Status TaskIntake::Submit(Task& task, SubmitMode mode) {
  if (!task) [[unlikely]] {
    return EmptyTaskError();
  }
  if (prepares_) [[unlikely]] {
    Prepare(task, mode);
  }
  const bool local = pool_.OnOwnWorker() && this_worker->local != nullptr;
  if (local && mode == SubmitMode::kExecute &&
      ++this_worker->over_bound > kOverBoundAllowance) [[unlikely]] {
    HoldBackProducer(*this_worker);
  }
  if (pool_.forked() || (!local && !AdmitPlainly())) [[unlikely]] {
    return Enter(*this, task, mode);
  }
  absl::Status status =
      local ? EnqueueLocally(*this_worker, task) : EnqueueAdmitted(task);
  if (!status.ok()) [[unlikely]] {
    RefuseTask(task, status, mode);
  }
  return status;
}

// Returns whether the task was admitted to the queue, with no new thread. It
// first tries the common case of Decide, once.
inline bool TaskIntake::AdmitPlainly() {
  const Limits limits = pool_.options.limits();
  const auto fits = [&](const PoolCounts& counts) {
    return !counts.closed && counts.threads >= limits.max &&
           counts.waiting() < limits.bound;
  };
  bool lost = false;
  if (pool_.admission.TryAdmitQuickly(fits, lost)) return true;
  const bool admitted = TryAdmit(limits) == AdmitDecision::kAdmit;
  // The winner gets to submit some tasks while it has the cache lines.
  if (lost) Backoff().Contended();
  return admitted;
}

inline bool TaskIntake::Enqueue(Task& task, RunQueue& run_queue) {
  if (FutureCore* const future = TaskAccess::FutureOf(task)) {
    MarkQueued(*future, /*takes_room=*/&run_queue == &pool_.run_queue);
  }
  return Push(task, run_queue);
}

inline void TaskIntake::MarkQueued(FutureCore& future, bool takes_room) {
  future.word().Enqueue(&pool_.executor, takes_room);
  if (const TaskMetadata* const metadata = future.metadata();
      metadata != nullptr && metadata->deadline != kNever && takes_room &&
      deadlines_.Add(future, metadata->deadline)) [[unlikely]] {
    pool_.room_freed.NotifyLine();
  }
}

// The second half of Enqueue.
inline bool TaskIntake::Push(Task& task, RunQueue& run_queue) {
  if (run_queue.Push(task)) [[likely]] {
    return true;
  }
  FutureCore* const future = TaskAccess::FutureOf(task);
  if (future == nullptr ||
      future->word().Dequeue(&pool_.executor, /*claim=*/false).queued()) {
    return false;
  }
  DropStaleEntry(task);  // A waiter or a canceller took it.
  return true;
}

inline absl::Status TaskIntake::EnqueueAdmitted(Task& task) {
  const SubmitGuard guard(&pool_.executor);
  if (!Enqueue(task, pool_.run_queue)) [[unlikely]] {
    pool_.ReleaseUnrun(/*room=*/true);
    return PushError(pool_.run_queue);
  }
  pool_.Announce();
  return absl::OkStatus();
}

// Whether `task` is likely to be part of a recursion.
inline bool TaskIntake::IsFork(const Task& task, const Worker& worker) {
  const FutureCore* const future = TaskAccess::FutureOf(task);
  if (future == nullptr || TaskAccess::IsPosted(task)) return false;
  return !IsInResumedCoroutine(worker) &&
         (RunScope::InnermostIs(RunScope::Kind::kCoroutine) ||
          future->forked_by() != nullptr);
}

inline absl::Status TaskIntake::EnqueueLocally(Worker& worker, Task& task) {
  if (pool_.threads.halted()) return pool_.closed_error;
  FutureCore* const future = TaskAccess::FutureOf(task);
  if (future != nullptr) MarkQueued(*future, /*takes_room=*/false);
  if (IsFork(task, worker) &&
      worker.local->TryPushFork({future, future->forked_by()})) {
    TaskAccess::TakeFuture(task);
  } else if (!Push(task, *worker.local)) {
    return PushError(*worker.local);
  }
  AnnounceOwn(worker);
  return absl::OkStatus();
}

inline void TaskIntake::SubmitLocally(Worker& worker, FutureCore& task,
                                      bool pushed_as_fork) {
  ++worker.over_bound;
  pushed_as_fork ? AnnounceOwn(worker) : SubmitToOwnQueue(worker, task);
}

// Counts a task that `worker` has pushed to its own run queue.
inline void TaskIntake::AnnounceOwn(Worker& worker) {
  worker.local_balance.Add(1);
  worker.has_pushed = true;
  pool_.Announce();
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_TASK_INTAKE_H_
