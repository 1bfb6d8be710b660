#include "drover/scheduler/internal/pool/task_intake.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/reservation.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/scheduler/internal/pool/future_kind.h"

namespace drover::internal {

namespace {

// A pool with timers keeps a thread free for them. So if the calling thread is
// a worker of one, this limits `wait`, or gives nothing if it must not wait at
// all. Only a task from the queue may wait, since anything else may be a
// timer's doing.
std::optional<RoomWait> LeaveAThreadForTimers(RoomWait wait) {
  const PoolShared* const own = this_worker ? this_worker->pool : nullptr;
  if (own == nullptr || !own->traits.has_timers) return wait;
  const auto is_timer = [](const RunScope& scope) {
    return scope.future() != nullptr &&
           scope.future()->kind() == FutureKind::kTimer;
  };
  if (this_worker->running.value() == 0 || RunScope::Find(is_timer)) {
    return std::nullopt;
  }
  wait.most_waiting = own->options.limits().max - 1;
  return wait;
}

}  // namespace

TaskIntake::TaskIntake(PoolShared& pool, StaleEntries& stale_entries)
    : CapacityLimit(pool.ErrorAbout(absl::StatusCode::kResourceExhausted,
                                    "is full: no thread is free and the queue "
                                    "has no room"),
                    pool.board, pool.room_freed),
      pool_(pool),
      stale_entries_(stale_entries),
      prepares_(pool.NeedsMetadata()),
      evicted_error_(pool.ErrorAbout(absl::StatusCode::kResourceExhausted,
                                     "evicted this task for a later one")),
      no_memory_error_(pool.ErrorAbout(absl::StatusCode::kResourceExhausted,
                                       "is out of memory for its queue")) {}

void TaskIntake::PollBeforeEachSubmit(WorkSource& source) {
  polled_ = &source;
  prepares_ = true;
}

// These are the JDK's rules of admission, in their order.
inline AdmitDecision TaskIntake::Decide(const PoolCounts& counts,
                                        Limits limits) const {
  if (!pool_.Accepts(counts.closed)) return AdmitDecision::kClosed;
  const int64_t waiting = counts.waiting();
  // While it drains, a pool uses the threads it has before it starts more.
  if (counts.threads < limits.core && (!counts.closed || waiting >= 0)) {
    return AdmitDecision::kGrowToCore;
  }
  if (waiting < 0) return AdmitDecision::kAdmit;
  // Admission reads its count of releases afresh only before it says no. The
  // clamp makes that happen before the count wraps, even with no bound.
  const bool has_room = counts.threads > 0 &&
                        waiting < std::min(limits.capacity(), int64_t{1} << 40);
  if (counts.threads < limits.max &&
      (!has_room || pool_.policies.should_grow(
                        {counts.threads, waiting, limits.capacity()}))) {
    return AdmitDecision::kGrowToMax;
  }
  return has_room ? AdmitDecision::kAdmit : AdmitDecision::kFull;
}

DROVER_NOINLINE AdmitDecision TaskIntake::TryAdmit(Limits limits) {
  return pool_.admission.TryAdmit(
      [&](const PoolCounts& counts) { return Decide(counts, limits); });
}

DROVER_NOINLINE void TaskIntake::Prepare(Task& task, SubmitMode mode) {
  if (polled_ != nullptr) polled_->Poll();
  if (!pool_.executor.needs_metadata()) return;
  EnsureMetadata(task, pool_.executor);
  TaskMetadata* const metadata = TaskAccess::MetadataOf(task);
  if (metadata == nullptr || !pool_.policies.should_shed) return;
  const bool sheddable = !metadata->continues && !IsContinuation(mode) &&
                         mode != SubmitMode::kPost &&
                         metadata->priority != Priority::kHigh;
  metadata->sheddable_since = sheddable ? this_thread.clock.Read() : kNever;
}

// A stealing worker's own submissions pass no admission. So under Block, a task
// that keeps producing counts the pool's tasks now and then, and waits while
// there are too many for the other workers to take from its queue.
DROVER_NOINLINE void TaskIntake::HoldBackProducer(Worker& worker) {
  worker.over_bound = 0;
  const auto has_room = [&] {
    const Limits limits = pool_.options.limits();
    return worker.local->empty() || pool_.threads.halted() ||
           pool_.CountUnfinished() - limits.max < limits.capacity();
  };
  if (!pool_.policies.blocks || pool_.forked() || has_room()) return;
  if (const std::optional<RoomWait> wait = LeaveAThreadForTimers({})) {
    WaitForRoom(has_room, *wait);
  }
}

DROVER_NOINLINE DROVER_FLATTEN void TaskIntake::SubmitToOwnQueue(
    Worker& worker, FutureCore& task) {
  Task entry = TaskAccess::ForFuture(&task);
  if (Push(entry, *worker.local)) return AnnounceOwn(worker);
  RefuseTask(entry, PushError(*worker.local), SubmitMode::kExecute);
}

DROVER_NOINLINE absl::Status TaskIntake::PushError(
    const RunQueue& run_queue) const {
  return run_queue.queue().closed() ? pool_.closed_error : no_memory_error_;
}

DROVER_NOINLINE absl::Status TaskIntake::Enter(CapacityLimit& limit, Task& task,
                                               SubmitMode mode) {
  // Users' code runs from here on, and may destroy the pool object.
  const auto keep_alive = Ref<ExecutorCore>::Share(&pool_.executor);
  AdmitResult result = pool_.forked()
                           ? pool_.ForkedError()
                           : limit.TryEnter(task, /*over_bound=*/false);
  if (!result && limit.RemoveExpired()) {
    result = limit.TryEnter(task, /*over_bound=*/false);
  }
  if (!result && mode == SubmitMode::kPost) {
    result = limit.TryEnter(task, /*over_bound=*/true);
  }
  if (result == pool_.closed_error && IsTakenWhileDraining(mode)) {
    result = EnterWhileDraining(task);
  }
  if (!result) {
    if (mode != SubmitMode::kProbe) ++pool_.counters.found_full;
    result = MeetsRejectionPolicy(mode) ? Overflowed(limit, task, mode)
                                        : limit.refusal();
  }
  if (task) RefuseTask(task, *result, mode);
  return *std::move(result);
}

AdmitResult TaskIntake::EnterWhileDraining(Task& task) {
  const auto while_it_has_a_thread = [this](const PoolCounts& counts) {
    return counts.threads > 0 && !pool_.threads.halted()
               ? AdmitDecision::kAdmit
               : AdmitDecision::kClosed;
  };
  return pool_.admission.TryAdmit(while_it_has_a_thread) ==
                 AdmitDecision::kAdmit
             ? EnqueueAdmitted(task)
             : pool_.closed_error;
}

absl::Status TaskIntake::Overflowed(CapacityLimit& limit, Task& task,
                                    SubmitMode mode) {
  const auto run_here = [&] { return TryRunInCaller(task); };
  const auto plan_wait = [&] { return PlanWait(limit, task, mode); };
  PoolOverflow overflow(
      limit, task,
      {.run_here = run_here,
       .may_run_here = !pool_.traits.serial && !pool_.traits.has_timers,
       .may_evict = mode == SubmitMode::kExecute,
       .plan_wait = plan_wait});
  absl::Status status = pool_.policies.on_full(overflow);
  if (overflow.ran_in_caller()) ++pool_.counters.ran_in_caller;
  if (overflow.taken()) ++pool_.counters.rejected;
  if (task && status == pool_.closed_error && IsTakenWhileDraining(mode)) {
    return *EnterWhileDraining(task);
  }
  if (task && status.ok()) {
    ++pool_.counters.rejected;
    DropTask(task, {limit.refusal()});
  }
  return status;
}

// Runs `task` on this thread. Gives nothing instead if the pool is paused.
AdmitResult TaskIntake::TryRunInCaller(Task& task) {
  // This thread counts as a worker meanwhile, so AwaitIdle waits for it.
  pool_.quiescence.OnWake();
  const absl::Cleanup sleep = [this] { pool_.quiescence.OnSleep(); };
  if (pool_.pause.paused()) return std::nullopt;
  // The task may start a coroutine, which will need the pool to resume it.
  const Reservation::Ptr reservation(new Reservation);
  absl::Status status =
      reservation->job.Register(pool_.executor, /*counted=*/false);
  if (!status.ok()) return status;
  const Hold hold(reservation->job);
  const auto run = [&] {
    const RunScope scope(nullptr, &pool_.executor);
    TaskAccess::Run(task, &pool_.executor);
  };
  if (this_thread.executor == nullptr) {
    run();
  } else {
    this_thread.executor->RunUnqueued(run);
  }
  return status;
}

// docs/waiting.md lists who goes over the bound instead of waiting.
std::optional<RoomWait> TaskIntake::PlanWait(const CapacityLimit& limit,
                                             const Task& task,
                                             SubmitMode mode) {
  const bool for_a_task = &limit == this;
  if (mode != SubmitMode::kExecute) return std::nullopt;
  if (pool_.threads.OwnsThisThread() &&
      (!pool_.OnOwnWorker() || !for_a_task || pool_.traits.serial ||
       ++this_worker->over_bound <= kOverBoundAllowance)) {
    return std::nullopt;
  }
  RoomWait wait;
  if (for_a_task) wait.ahead = pool_.options.limits().capacity();
  if (const TaskMetadata* metadata = TaskAccess::MetadataOf(task)) {
    wait.deadline =
        std::min(metadata->deadline, DeadlineIn(metadata->max_wait()));
  }
  return LeaveAThreadForTimers(wait);
}

DROVER_NOINLINE void TaskIntake::RefuseTask(Task& task,
                                            const absl::Status& reason,
                                            SubmitMode mode) {
  if (mode != SubmitMode::kProbe) {
    ++(absl::IsCancelled(reason) ? pool_.counters.cancelled
                                 : pool_.counters.rejected);
  }
  if (mode != SubmitMode::kTry) DropRefused(task, reason, &pool_.executor);
}

void TaskIntake::Evict(FutureCore& future) {
  ++pool_.counters.evicted;
  future.Fail({evicted_error_});
}

bool TaskIntake::RemoveExpired() {
  if (next_expiry() == kNever) return false;
  bool any = false;
  const Nanos now = Now();
  while (Ref<FutureCore> task = deadlines_.PopExpired(now)) {
    Dequeued entry = Dequeued::Claim(std::move(task), &pool_.executor);
    if (entry.kind == Dequeued::Kind::kStale) continue;
    const bool claimed = entry.kind == Dequeued::Kind::kClaimed;
    any = true;
    stale_entries_.OnTaskDropped(
        claimed ? pool_.counters.expired : pool_.counters.cancelled,
        entry.takes_room);
    if (claimed) entry.future.release()->Fail({ExpiredError()});
  }
  return any;
}

AdmitResult TaskIntake::TryEnter(Task& task, bool over_bound) {
  for (;;) {
    Limits limits = pool_.options.limits();
    if (over_bound) limits.bound = Limits::kNoBound;
    AdmitDecision decision = TryAdmit(limits);
    if (decision == AdmitDecision::kGrowToCore ||
        decision == AdmitDecision::kGrowToMax) {
      const absl::StatusOr<bool> started = StartThreadFor(
          task,
          decision == AdmitDecision::kGrowToCore ? limits.core : limits.max);
      if (!task) return absl::OkStatus();

      // The task has no thread of its own, so it makes do with those there are.
      decision = TryAdmit({.core = 0, .max = 0, .bound = limits.bound});
      if (!started.ok()) {
        if (decision == AdmitDecision::kFull && pool_.threads.count() == 0) {
          return pool_.NoThreadError(started.status());
        }
        pool_.executor.Report(started.status());
      } else if (decision == AdmitDecision::kFull) {
        pool_.threads.AwaitStarts();
        continue;
      }
    }
    if (decision == AdmitDecision::kAdmit) return EnqueueAdmitted(task);
    if (decision == AdmitDecision::kClosed) return pool_.closed_error;
    return std::nullopt;
  }
}

// Starts a thread that takes `task` as its first. A paused pool must not run
// the task, so there the thread starts idle and the task stays with the caller.
absl::StatusOr<bool> TaskIntake::StartThreadFor(Task& task, int ceiling) {
  // This thread counts as a worker meanwhile. So after a Pause that it does not
  // see, AwaitIdle waits for the task.
  pool_.quiescence.OnWake();
  absl::StatusOr<bool> started = pool_.threads.StartThread(
      {.ceiling = ceiling,
       .from_own_worker = pool_.OnOwnWorker(),
       .first = pool_.pause.paused() ? nullptr : &task});
  pool_.quiescence.OnSleep();
  return started;
}

AdmitResult TaskIntake::ReplaceOldest(Task& task) {
  if (!pool_.Accepts(pool_.admission.counts().closed)) {
    return pool_.closed_error;
  }
  if (pool_.options.limits().bound == 0) return refusal();
  RunQueue& run_queue = pool_.run_queue;
  std::optional<Task> oldest = run_queue.PopToEvict(task.priority());
  if (!oldest) {
    if (!run_queue.Outranks(task.priority())) return std::nullopt;
    return TryEnter(task, /*over_bound=*/false).value_or(refusal());
  }

  auto [kind, future, takes_room] = Dequeued::Claim(*oldest, &pool_.executor);
  if (kind == Dequeued::Kind::kStale) return std::nullopt;
  if (kind == Dequeued::Kind::kPlain) ++pool_.counters.evicted;
  if (kind == Dequeued::Kind::kCancelled) ++pool_.counters.cancelled;
  // The task gets the room of the oldest.
  AdmitResult attempt = EnqueueAdmitted(task);
  if (kind == Dequeued::Kind::kClaimed) Evict(*future.release());
  return attempt;
}

}  // namespace drover::internal
