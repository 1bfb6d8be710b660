// PoolCore: how a task gets in.

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/deadline.h"
#include "drover/runtime/internal/envelope.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/future_word.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/task_access.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool_core.h"
#include "drover/scheduler/internal/preset.h"
#include "drover/scheduler/internal/visit.h"

namespace drover::internal {

// The JDK's rules, in their order.
inline Verdict PoolCore::Judge(const Census& census, Limits limits) const {
  if (!Accepts(census.closed)) return Verdict::kClosed;
  const int64_t waiting = census.waiting();
  // While it drains, a pool uses the threads it has before it starts more.
  if (census.threads < limits.core && (!census.closed || waiting >= 0)) {
    return Verdict::kGrowToCore;
  }
  if (waiting < 0) return Verdict::kAdmit;
  // Clamped so that the admission's old readings are refreshed before they
  // wrap.
  const bool has_room = census.threads > 0 &&
                        waiting < std::min(limits.capacity(), int64_t{1} << 40);
  if (census.threads < limits.max &&
      (!has_room ||
       blueprint_.should_grow({census.threads, waiting, limits.capacity()}))) {
    return Verdict::kGrowToMax;
  }
  return has_room ? Verdict::kAdmit : Verdict::kFull;
}

[[gnu::noinline]] Verdict PoolCore::TryAdmit(Limits limits) {
  return admission_.TryAdmit(
      [&](const Census& census) { return Judge(census, limits); });
}

// The common case of Judge, with one attempt.
inline bool PoolCore::AdmitPlainly() {
  const Limits limits = settings_.limits();
  return admission_.TryAdmitQuickly([&](const Census& census) {
    return !census.closed && census.threads >= limits.max &&
           census.waiting() < limits.bound;
  }) || TryAdmit(limits) == Verdict::kAdmit;
}

[[gnu::flatten]] absl::Status PoolCore::Submit(Task& task, Entry entry) {
  if (!task) [[unlikely]] {
    return EmptyTaskError();
  }
  if (encloses_every_task()) [[unlikely]] {
    Prepare(task, entry);
  }
  const bool local = OnOwnWorker() && this_worker->local != nullptr;
  if (fork_.forked() || (!local && !AdmitPlainly())) [[unlikely]] {
    return Enter(gate_, task, entry);
  }
  absl::Status status =
      local ? EnqueueLocally(*this_worker, task) : EnqueueAdmitted(task);
  if (!status.ok()) [[unlikely]] {
    RefuseTask(task, status, entry);
  }
  return status;
}

[[gnu::noinline]] void PoolCore::Prepare(Task& task, Entry entry) {
  if (TaskAccess::FutureOf(task) == nullptr)
    task = Enclosed(std::move(task), NewEnvelope());
  Envelope* const envelope = TaskAccess::EnvelopeOf(task);
  if (envelope == nullptr || !blueprint_.should_shed) return;
  const bool sheddable =
      !envelope->continues && entry != Entry::kContinuation &&
      entry != Entry::kForce && envelope->options.priority != Priority::kHigh;
  envelope->sheddable_since = sheddable ? Now() : kNever;
}

bool PoolCore::Enqueue(Task& task, Backlog& backlog) {
  FutureCore* const future = TaskAccess::FutureOf(task);
  if (future != nullptr) future->Enqueue(this, /*local=*/&backlog != &backlog_);
  if (backlog.Push(task)) [[likely]] {
    return true;
  }
  if (future == nullptr || future->word().Dequeue(/*claim=*/false).queued()) {
    return false;
  }
  TaskAccess::TakeFuture(task)->DropRef();  // A waiter has it after all.
  return true;
}

absl::Status PoolCore::EnqueueAdmitted(Task& task) {
  const Visit visit(this);
  if (!Enqueue(task, backlog_)) [[unlikely]] {
    ReleaseUnrun();
    return PushError(backlog_);
  }
  Announce();
  return absl::OkStatus();
}

absl::Status PoolCore::EnqueueLocally(Worker& worker, Task& task) {
  if (crew_.halted()) return closed_error_;
  if (!Enqueue(task, *worker.local)) return PushError(*worker.local);
  worker.local_balance.Add(1);
  Announce();
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status PoolCore::PushError(
    const Backlog& backlog) const {
  return backlog.queue().closed() ? closed_error_ : no_memory_error_;
}

[[gnu::noinline]] void PoolCore::ReleaseUnrun() {
  admission_.Release();
  gate_.NotifyOne();
  // A worker may have stayed for this task.
  if (state() != PoolState::kRunning) idle_.WakeAll();
}

[[gnu::noinline]] void PoolCore::WakeOrHire() {
  if (idle_.WakeOne()) return;
  HireIdle({.ceiling = settings_.limits().core,
            .if_tasks_wait = !has_unadmitted_work()});
}

bool PoolCore::HireIdle(Crew::Opening opening) {
  const auto keep_alive = Ref<PoolCore>::Share(this);
  const absl::StatusOr<bool> hired = crew_.Hire(opening);
  if (!hired.ok()) Report(hired.status());
  gate_.NotifyOne();  // A thread is room.
  return hired.value_or(false);
}

[[gnu::noinline]] absl::Status PoolCore::Enter(Gate& gate, Task& task,
                                               Entry entry) {
  // Users' code runs from here on, and may destroy the pool object.
  const auto keep_alive = Ref<PoolCore>::Share(this);
  Attempt attempt = fork_.forked() ? ForkedError()
                                   : gate.TryEnter(task, /*over_bound=*/false);
  if (!attempt && entry == Entry::kForce) {
    attempt = gate.TryEnter(task, /*over_bound=*/true).value_or(gate.refusal());
  }
  if (!attempt) {
    ++counters_.found_full;
    attempt = entry == Entry::kTry || entry == Entry::kOffer
                  ? gate.refusal()
                  : Overflowed(gate, task, entry);
  }
  if (task) RefuseTask(task, *attempt, entry);
  return *std::move(attempt);
}

absl::Status PoolCore::Overflowed(Gate& gate, Task& task, Entry entry) {
  const auto run_here = [&] {
    const auto run = [&] { TaskAccess::Run(task, this); };
    if (this_thread.executor == nullptr) return run();
    this_thread.executor->RunUnqueued(run);
  };
  Nanos wait_until = kNever;
  if (const Envelope* envelope = TaskAccess::EnvelopeOf(task)) {
    wait_until =
        std::min(envelope->deadline, DeadlineIn(envelope->options.max_wait));
  }
  GateOverflow overflow(
      gate, task,
      {.run_here = run_here,
       .may_run_here = !serial() && !HasTimers(blueprint_.preset),
       .may_evict = entry == Entry::kExecute,
       .may_wait = entry == Entry::kExecute && !crew_.OwnsThisThread(),
       .wait_until = wait_until,
       .ahead = &gate == &gate_ ? std::optional(settings_.limits().capacity())
                                : std::nullopt,
       .may_exceed = blueprint_.queue_grows});
  absl::Status status = blueprint_.on_full(overflow);
  if (overflow.ran_in_caller()) ++counters_.ran_in_caller;
  if (overflow.taken()) ++counters_.rejected;
  if (task && status.ok()) {
    ++counters_.rejected;
    DropTask(task, gate.refusal(), IfUnread::kIgnore, this);
  }
  return status;
}

[[gnu::noinline]] void PoolCore::RefuseTask(Task& task,
                                            const absl::Status& reason,
                                            Entry entry) {
  ++(absl::IsCancelled(reason) ? counters_.cancelled : counters_.rejected);
  if (entry == Entry::kTry) return;
  DropRefused(task, reason, this);
}

void PoolCore::Evict(FutureCore& future) {
  ++counters_.evicted;
  future.Fail(evicted_error_);
}

PoolCore::TaskGate::TaskGate(PoolCore& pool)
    : Gate(pool.ErrorAbout(absl::StatusCode::kResourceExhausted,
                           "is full: no thread is free and the queue has no "
                           "room")),
      pool_(pool) {}

Attempt PoolCore::TaskGate::TryEnter(Task& task, bool over_bound) {
  for (;;) {
    Limits limits = pool_.settings_.limits();
    if (over_bound) limits.bound = Limits::kNoBound;
    Verdict verdict = pool_.TryAdmit(limits);
    if (verdict == Verdict::kGrowToCore || verdict == Verdict::kGrowToMax) {
      const absl::StatusOr<bool> hired = pool_.crew_.Hire(
          {.ceiling =
               verdict == Verdict::kGrowToCore ? limits.core : limits.max,
           .insider = pool_.OnOwnWorker(),
           .first = &task});
      if (hired.value_or(false)) return absl::OkStatus();

      // Make do with the threads there are.
      verdict = pool_.TryAdmit({.core = 0, .max = 0, .bound = limits.bound});
      if (!hired.ok()) {
        if (verdict == Verdict::kFull && pool_.crew_.threads() == 0) {
          return pool_.NoThreadError(hired.status());
        }
        pool_.Report(hired.status());
      } else if (verdict == Verdict::kFull) {
        pool_.crew_.AwaitHires();
        continue;
      }
    }
    if (verdict == Verdict::kAdmit) return pool_.EnqueueAdmitted(task);
    if (verdict == Verdict::kClosed) return pool_.closed_error_;
    return std::nullopt;
  }
}

Attempt PoolCore::TaskGate::ReplaceOldest(Task& task) {
  if (!pool_.Accepts(pool_.admission_.census().closed)) {
    return pool_.closed_error_;
  }
  if (pool_.settings_.limits().bound == 0) return refusal();
  Backlog& backlog = pool_.backlog_;
  std::optional<Task> oldest = backlog.PopToEvict(task.priority());
  if (!oldest) {
    if (!backlog.Outranks(task.priority())) return std::nullopt;
    return TryEnter(task, /*over_bound=*/false).value_or(refusal());
  }

  auto [kind, future] = Dequeued::Claim(*oldest);
  if (kind == Dequeued::Kind::kStale) return std::nullopt;
  if (kind == Dequeued::Kind::kPlain) ++pool_.counters_.evicted;
  if (kind == Dequeued::Kind::kCancelled) ++pool_.counters_.cancelled;
  Attempt attempt = pool_.EnqueueAdmitted(task);  // In the room of the oldest.
  if (kind == Dequeued::Kind::kClaimed) pool_.Evict(*future.release());
  return attempt;
}

}  // namespace drover::internal
