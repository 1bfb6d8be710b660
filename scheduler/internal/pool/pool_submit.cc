// PoolCore: how a task gets in.

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/pool/submit_guard.h"

namespace drover::internal {

// The JDK's rules, in their order.
inline AdmitDecision PoolCore::Decide(const PoolCounts& counts,
                                      Limits limits) const {
  if (!Accepts(counts.closed)) return AdmitDecision::kClosed;
  const int64_t waiting = counts.waiting();
  // While it drains, a pool uses the threads it has before it starts more.
  if (counts.threads < limits.core && (!counts.closed || waiting >= 0)) {
    return AdmitDecision::kGrowToCore;
  }
  if (waiting < 0) return AdmitDecision::kAdmit;
  // Clamped so that the admission's old readings are refreshed before they
  // wrap.
  const bool has_room = counts.threads > 0 &&
                        waiting < std::min(limits.capacity(), int64_t{1} << 40);
  if (counts.threads < limits.max &&
      (!has_room ||
       policies_.should_grow({counts.threads, waiting, limits.capacity()}))) {
    return AdmitDecision::kGrowToMax;
  }
  return has_room ? AdmitDecision::kAdmit : AdmitDecision::kFull;
}

DROVER_NOINLINE AdmitDecision PoolCore::TryAdmit(Limits limits) {
  return admission_.TryAdmit(
      [&](const PoolCounts& counts) { return Decide(counts, limits); });
}

// The common case of Decide, with one attempt.
inline bool PoolCore::AdmitPlainly() {
  const Limits limits = live_options_.limits();
  return admission_.TryAdmitQuickly([&](const PoolCounts& counts) {
    return !counts.closed && counts.threads >= limits.max &&
           counts.waiting() < limits.bound;
  }) || TryAdmit(limits) == AdmitDecision::kAdmit;
}

DROVER_FLATTEN absl::Status PoolCore::Submit(Task& task, SubmitMode mode) {
  if (!task) [[unlikely]] {
    return EmptyTaskError();
  }
  if (needs_metadata()) [[unlikely]] {
    Prepare(task, mode);
  }
  const bool local = OnOwnWorker() && this_worker->local != nullptr;
  if (local && mode == SubmitMode::kExecute &&
      ++this_worker->over_bound > kOverBoundAllowance) [[unlikely]] {
    HoldBackProducer(*this_worker);
  }
  if (fork_detector_.forked() || (!local && !AdmitPlainly())) [[unlikely]] {
    return Enter(task_limit_, task, mode);
  }
  absl::Status status =
      local ? EnqueueLocally(*this_worker, task) : EnqueueAdmitted(task);
  if (!status.ok()) [[unlikely]] {
    RefuseTask(task, status, mode);
  }
  return status;
}

DROVER_NOINLINE void PoolCore::Prepare(Task& task, SubmitMode mode) {
  EnsureMetadata(task, *this);
  TaskMetadata* const metadata = TaskAccess::MetadataOf(task);
  if (metadata == nullptr || !policies_.should_shed) return;
  const bool sheddable = !metadata->continues && !IsContinuation(mode) &&
                         mode != SubmitMode::kPost &&
                         metadata->options.priority != Priority::kHigh;
  metadata->sheddable_since = sheddable ? Now() : kNever;
}

bool PoolCore::Enqueue(Task& task, RunQueue& run_queue) {
  FutureCore* const future = TaskAccess::FutureOf(task);
  if (future != nullptr) {
    const bool takes_room = &run_queue == &run_queue_;
    future->word().Enqueue(this, takes_room);
    if (const TaskMetadata* const metadata = future->metadata();
        metadata != nullptr && metadata->deadline != kNever && takes_room &&
        deadlines_.Add(*future, metadata->deadline)) [[unlikely]] {
      task_limit_.NotifyAll();
    }
  }
  if (run_queue.Push(task)) [[likely]] {
    return true;
  }
  if (future == nullptr || future->word().Dequeue(this, /*claim=*/false)) {
    return false;
  }
  TaskAccess::TakeFuture(task)->DropRef();  // Somebody has it after all.
  return true;
}

absl::Status PoolCore::EnqueueAdmitted(Task& task) {
  const SubmitGuard guard(this);
  if (!Enqueue(task, run_queue_)) [[unlikely]] {
    ReleaseUnrun();
    return PushError(run_queue_);
  }
  Announce();
  return absl::OkStatus();
}

absl::Status PoolCore::EnqueueLocally(Worker& worker, Task& task) {
  if (threads_.halted()) return closed_error_;
  if (!Enqueue(task, *worker.local)) return PushError(*worker.local);
  worker.local_balance.Add(1);
  Announce();
  return absl::OkStatus();
}

// A stealing worker's own submissions pass no admission. So under Block, a task
// that keeps producing counts the pool's tasks now and then, and waits while
// there are too many for the other workers to take from its queue.
DROVER_NOINLINE void PoolCore::HoldBackProducer(Worker& worker) {
  worker.over_bound = 0;
  const auto has_room = [&] {
    const Limits limits = live_options_.limits();
    return worker.local->empty() || threads_.halted() ||
           CountUnfinished() - limits.max < limits.capacity();
  };
  if (!policies_.blocks || fork_detector_.forked() || has_room()) return;
  task_limit_.WaitForRoom(has_room, {});
}

DROVER_NOINLINE absl::Status PoolCore::PushError(
    const RunQueue& run_queue) const {
  return run_queue.queue().closed() ? closed_error_ : no_memory_error_;
}

DROVER_NOINLINE void PoolCore::ReleaseUnrun() {
  admission_.Release();
  task_limit_.NotifyOne();
  // A worker may have stayed for this task.
  if (state() != PoolState::kRunning) idle_.WakeAll();
}

DROVER_NOINLINE void PoolCore::WakeOrStartThread() {
  if (idle_.WakeOne()) return;
  StartIdleThread({.ceiling = live_options_.limits().core,
                   .if_tasks_wait = !has_unadmitted_work()});
}

bool PoolCore::StartIdleThread(WorkerThreads::StartRequest request) {
  const auto keep_alive = Ref<PoolCore>::Share(this);
  const absl::StatusOr<bool> started = threads_.StartThread(request);
  if (!started.ok()) Report(started.status());
  task_limit_.NotifyOne();  // A thread is room.
  return started.value_or(false);
}

DROVER_NOINLINE absl::Status PoolCore::Enter(CapacityLimit& limit, Task& task,
                                             SubmitMode mode) {
  // Users' code runs from here on, and may destroy the pool object.
  const auto keep_alive = Ref<PoolCore>::Share(this);
  AdmitResult result = fork_detector_.forked()
                           ? ForkedError()
                           : limit.TryEnter(task, /*over_bound=*/false);
  if (!result && limit.RemoveExpired()) {
    result = limit.TryEnter(task, /*over_bound=*/false);
  }
  if (!result && mode == SubmitMode::kPost) {
    result = limit.TryEnter(task, /*over_bound=*/true);
  }
  if (result == closed_error_ && IsTakenWhileDraining(mode)) {
    result = EnterWhileDraining(task);
  }
  if (!result) {
    if (mode != SubmitMode::kProbe) ++counters_.found_full;
    result = MeetsRejectionPolicy(mode) ? Overflowed(limit, task, mode)
                                        : limit.refusal();
  }
  if (task) RefuseTask(task, *result, mode);
  return *std::move(result);
}

AdmitResult PoolCore::EnterWhileDraining(Task& task) {
  const auto while_it_has_a_thread = [this](const PoolCounts& counts) {
    return counts.threads > 0 && !threads_.halted() ? AdmitDecision::kAdmit
                                                    : AdmitDecision::kClosed;
  };
  return admission_.TryAdmit(while_it_has_a_thread) == AdmitDecision::kAdmit
             ? EnqueueAdmitted(task)
             : closed_error_;
}

absl::Status PoolCore::Overflowed(CapacityLimit& limit, Task& task,
                                  SubmitMode mode) {
  const auto run_here = [&] {
    const auto run = [&] {
      const RunScope scope(nullptr, this);
      TaskAccess::Run(task, this);
    };
    if (this_thread.executor == nullptr) return run();
    this_thread.executor->RunUnqueued(run);
  };
  const auto plan_wait = [&] { return PlanWait(limit, task, mode); };
  PoolOverflow overflow(
      limit, task,
      {.run_here = run_here,
       .may_run_here = !serial() && !HasTimers(policies_.preset),
       .may_evict = mode == SubmitMode::kExecute,
       .plan_wait = plan_wait});
  absl::Status status = policies_.on_full(overflow);
  if (overflow.ran_in_caller()) ++counters_.ran_in_caller;
  if (overflow.taken()) ++counters_.rejected;
  if (task && status == closed_error_ && IsTakenWhileDraining(mode)) {
    return *EnterWhileDraining(task);
  }
  if (task && status.ok()) {
    ++counters_.rejected;
    DropTask(task, {limit.refusal()});
  }
  return status;
}

// docs/waiting.md lists who goes over the bound instead of waiting.
std::optional<RoomWait> PoolCore::PlanWait(const CapacityLimit& limit,
                                           const Task& task, SubmitMode mode) {
  const bool for_a_task = &limit == &task_limit_;
  if (mode != SubmitMode::kExecute) return std::nullopt;
  if (threads_.OwnsThisThread() &&
      (!OnOwnWorker() || !for_a_task || serial() ||
       ++this_worker->over_bound <= kOverBoundAllowance)) {
    return std::nullopt;
  }
  RoomWait wait;
  if (for_a_task) wait.ahead = live_options_.limits().capacity();
  if (const TaskMetadata* metadata = TaskAccess::MetadataOf(task)) {
    wait.deadline =
        std::min(metadata->deadline, DeadlineIn(metadata->options.max_wait));
  }
  // A scheduled pool keeps a thread for its timers. Only a task that it took
  // from its queue may wait, since anything else may be a timer's doing.
  const PoolCore* const own = this_worker ? this_worker->pool : nullptr;
  if (own != nullptr && HasTimers(own->policies_.preset)) {
    const auto is_timer = [](const RunScope& scope) {
      return scope.future() != nullptr && scope.future()->as_timer() != nullptr;
    };
    if (this_worker->running.value() == 0 || RunScope::Find(is_timer)) {
      return std::nullopt;
    }
    wait.most_waiting = own->live_options_.limits().max - 1;
  }
  return wait;
}

DROVER_NOINLINE void PoolCore::RefuseTask(Task& task,
                                          const absl::Status& reason,
                                          SubmitMode mode) {
  if (mode != SubmitMode::kProbe) {
    ++(absl::IsCancelled(reason) ? counters_.cancelled : counters_.rejected);
  }
  if (mode != SubmitMode::kTry) DropRefused(task, reason, this);
}

void PoolCore::Evict(FutureCore& future) {
  ++counters_.evicted;
  future.Fail({evicted_error_});
}

PoolCore::TaskLimit::TaskLimit(PoolCore& pool)
    : CapacityLimit(pool.ErrorAbout(absl::StatusCode::kResourceExhausted,
                                    "is full: no thread is free and the queue "
                                    "has no room"),
                    pool.board_),
      pool_(pool) {}

bool PoolCore::TaskLimit::RemoveExpired() {
  if (next_expiry() == kNever) return false;
  bool any = false;
  const Nanos now = Now();
  while (Ref<FutureCore> task = pool_.deadlines_.PopExpired(now)) {
    Dequeued entry = Dequeued::Claim(std::move(task), &pool_);
    if (entry.kind == Dequeued::Kind::kStale) continue;
    const bool claimed = entry.kind == Dequeued::Kind::kClaimed;
    any = true;
    pool_.ReleaseDead(
        claimed ? pool_.counters_.expired : pool_.counters_.cancelled,
        entry.takes_room);
    if (claimed) entry.future.release()->Fail({ExpiredError()});
  }
  return any;
}

AdmitResult PoolCore::TaskLimit::TryEnter(Task& task, bool over_bound) {
  for (;;) {
    Limits limits = pool_.live_options_.limits();
    if (over_bound) limits.bound = Limits::kNoBound;
    AdmitDecision decision = pool_.TryAdmit(limits);
    if (decision == AdmitDecision::kGrowToCore ||
        decision == AdmitDecision::kGrowToMax) {
      const absl::StatusOr<bool> started = pool_.threads_.StartThread(
          {.ceiling = decision == AdmitDecision::kGrowToCore ? limits.core
                                                             : limits.max,
           .from_own_worker = pool_.OnOwnWorker(),
           .first = &task});
      if (started.value_or(false)) return absl::OkStatus();

      // Make do with the threads there are.
      decision = pool_.TryAdmit({.core = 0, .max = 0, .bound = limits.bound});
      if (!started.ok()) {
        if (decision == AdmitDecision::kFull && pool_.threads_.count() == 0) {
          return pool_.NoThreadError(started.status());
        }
        pool_.Report(started.status());
      } else if (decision == AdmitDecision::kFull) {
        pool_.threads_.AwaitStarts();
        continue;
      }
    }
    if (decision == AdmitDecision::kAdmit) return pool_.EnqueueAdmitted(task);
    if (decision == AdmitDecision::kClosed) return pool_.closed_error_;
    return std::nullopt;
  }
}

AdmitResult PoolCore::TaskLimit::ReplaceOldest(Task& task) {
  if (!pool_.Accepts(pool_.admission_.counts().closed)) {
    return pool_.closed_error_;
  }
  if (pool_.live_options_.limits().bound == 0) return refusal();
  RunQueue& run_queue = pool_.run_queue_;
  std::optional<Task> oldest = run_queue.PopToEvict(task.priority());
  if (!oldest) {
    if (!run_queue.Outranks(task.priority())) return std::nullopt;
    return TryEnter(task, /*over_bound=*/false).value_or(refusal());
  }

  auto [kind, future, takes_room] = Dequeued::Claim(*oldest, &pool_);
  if (kind == Dequeued::Kind::kStale) return std::nullopt;
  if (kind == Dequeued::Kind::kPlain) ++pool_.counters_.evicted;
  if (kind == Dequeued::Kind::kCancelled) ++pool_.counters_.cancelled;
  // The task gets the room of the oldest.
  AdmitResult attempt = pool_.EnqueueAdmitted(task);
  if (kind == Dequeued::Kind::kClaimed) pool_.Evict(*future.release());
  return attempt;
}

}  // namespace drover::internal
