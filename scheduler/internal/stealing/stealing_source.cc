#include "drover/scheduler/internal/stealing/stealing_source.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "drover/queues/lock_free_queue.h"
#include "drover/runtime/internal/os/topology.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/task.h"
#include "drover/runtime/unbounded.h"
#include "drover/scheduler/internal/pool/fork_count.h"
#include "drover/scheduler/internal/pool/run_queue.h"
#include "drover/scheduler/internal/pool/task_queue.h"
#include "drover/scheduler/internal/stealing/fork_join_worker.h"

namespace drover::internal {

namespace {

// A worker prefers its own queue. Every so often another goes first, so that
// neither the shared queue nor that of a blocked worker is starved.
constexpr int64_t kRound = 32;

bool IsTurnOfForks(int64_t step) { return step % 8 == 7; }
bool IsTurnOfStuck(int64_t step) { return step % (kRound * kRound) == 1; }

}  // namespace

struct StealingSource::StealingWorker final : Worker {
  StealingWorker(PoolShared& shared, std::unique_ptr<TaskQueue> own)
      : Worker(shared.executor),
        run_queue(shared.executor, std::move(own), /*strict=*/false),
        fork_join(shared, shared.executor.parallelism()) {
    local = &run_queue;
    run_queue.forks().lock().AllowBias(shared.executor.parallelism());
  }

  bool has_stealable_work() const {
    return fork_join.has_branches() || !run_queue.empty();
  }

  StealingWorker* last_victim = this;
  // The worker that it last looked in on, and how far that one had got.
  StealingWorker* watched = this;
  int64_t watched_steps = 0;
  // Where it last found itself. Thieves read this, and it seldom changes.
  alignas(kFalseSharingRange) Atomic<CpuPlace> place{CpuPlace()};
  RunQueue run_queue;
  ForkJoinWorker fork_join;
};

std::unique_ptr<Worker> StealingSource::NewWorker() {
  // If the pool's queue has an order of its own, so have the workers' queues.
  const TaskQueue& shared = pool_.run_queue.queue();
  return std::make_unique<StealingWorker>(
      pool_,
      shared.order() != TaskQueue::Order::kFifo && shared.grows()
          ? pool_.policies.make_queue(kUnbounded)
          : std::make_unique<TaskQueueOf<LockFreeQueue<Task>>>(kUnbounded));
}

void StealingSource::OnThreadStart(Worker& worker) {
  auto& self = static_cast<StealingWorker&>(worker);
  self.fork_join.AttachToThisThread();
  this_fork_lock = &self.run_queue.forks().lock();
  Locate(self);
}

void StealingSource::OnThreadExit(Worker& worker) {
  static_cast<StealingWorker&>(worker).fork_join.DetachFromThisThread();
  std::exchange(this_fork_lock, nullptr)->Unbias();
}

bool StealingSource::RunNext(Worker& worker) {
  auto& self = static_cast<StealingWorker&>(worker);
  const int64_t step = self.steps.value();
  if ((step % kRound == 0 ||
       (may_be_urgent_ && SharedQueueIsMoreUrgent(self, step))) &&
      runner_.RunFrom(self, pool_.run_queue)) {
    return true;
  }
  if (IsTurnOfStuck(step) && StealFromStuck(self)) return true;
  if (self.has_pushed) {
    if (self.run_queue.forks().has_forks()
            ? RunOwnWithForks(self, step)
            : runner_.RunFrom(self, self.run_queue)) {
      return true;
    }
    self.has_pushed = !self.run_queue.empty();
  }
  // Other workers would take a biased lock for a sign of work.
  this_fork_lock->Unbias();
  return runner_.RunFrom(self, pool_.run_queue) || StealFromAny(self);
}

// The queue mostly goes first, since it has the resumptions that free a
// recursion's memory.
inline bool StealingSource::RunOwnWithForks(StealingWorker& self,
                                            int64_t step) {
  if (!IsTurnOfForks(step) && self.run_queue.has_queued() &&
      runner_.RunFrom(self, self.run_queue))
    return true;
  return runner_.RunNextFork(self) || runner_.RunFrom(self, self.run_queue);
}

// Only with lanes can the two queues be compared, and then the less urgent
// still gets a share. Otherwise the queues take turns.
bool StealingSource::SharedQueueIsMoreUrgent(const StealingWorker& self,
                                             int64_t step) const {
  if (!pool_.run_queue.queue().has_lanes()) {
    return step % 2 == 0 && !pool_.run_queue.empty();
  }
  const auto only_shared_above = [&](Priority priority) {
    return pool_.run_queue.queue().HasMoreUrgent(priority) &&
           !self.run_queue.queue().HasMoreUrgent(priority);
  };
  return step % 4 != 3 && (only_shared_above(Priority::kNormal) ||
                           only_shared_above(Priority::kLow));
}

StealingSource::StealingWorker& StealingSource::NextAfter(
    const Worker& worker) const {
  return static_cast<StealingWorker&>(
      worker.next != nullptr ? *worker.next : *pool_.threads.workers());
}

// The system may move a worker to another CPU at any time, so its place is only
// a hint.
CpuPlace StealingSource::Locate(StealingWorker& self) const {
  if (places_ == nullptr || places_->empty()) return {};
  const auto cpu = static_cast<size_t>(CurrentCpu());
  if (cpu >= places_->size()) return {};
  const CpuPlace here = (*places_)[cpu];
  if (self.place.load(std::memory_order_relaxed) != here) {
    self.place.store(here, std::memory_order_relaxed);
  }
  return here;
}

// Tries the nearest workers first, since their tasks' data is the cheapest to
// fetch. It starts after the last victim, so that thieves spread out.
bool StealingSource::StealFromAny(StealingWorker& self) {
  return SearchNearestFirst(Locate(self), [&](auto is_in_range) {
    const StealingWorker* const start = self.last_victim;
    do {
      StealingWorker& victim = NextAfter(*self.last_victim);
      self.last_victim = &victim;
      if (&victim != &self &&
          is_in_range(victim.place.load(std::memory_order_relaxed)) &&
          StealFrom(self, victim)) {
        return true;
      }
    } while (self.last_victim != start);
    return false;
  });
}

// This is for a worker that has work of its own. Each call picks the next
// worker that has some to steal, and the call after takes it if that one is
// still in the same task. Stealing from a worker that is making progress would
// only slow both down.
bool StealingSource::StealFromStuck(StealingWorker& self) {
  Locate(self);
  StealingWorker& suspect = *self.watched;
  const bool stuck =
      &suspect != &self && suspect.steps.value() == self.watched_steps;
  do {
    self.watched = &NextAfter(*self.watched);
  } while (self.watched != &suspect &&
           (self.watched == &self || !self.watched->has_stealable_work()));
  self.watched_steps = self.watched->steps.value();
  return stuck && StealFrom(self, suspect);
}

bool StealingSource::StealFrom(StealingWorker& self, StealingWorker& victim) {
  Branch* const branch = victim.fork_join.Steal();
  if (branch == nullptr) return StealTasks(self, victim);
  pool_.StopSearching(self);
  self.fork_join.RunStolen(*branch, victim.fork_join);
  return true;
}

// A thief that keeps coming back fights the owner for the head of its queue.
// So one that has nothing else to do takes half of what is there.
bool StealingSource::StealTasks(StealingWorker& self, StealingWorker& victim) {
  constexpr int64_t kMost = 2'048;
  if (victim.run_queue.empty()) return false;
  pool_.room_freed.NotifyLine();  // The victim may be waiting for this.
  // The forks and the queue take turns, since the victim may keep both full.
  ForkStack& forks = victim.run_queue.forks();
  if (forks.is_worth_a_try() &&
      (self.steals.value() % 2 == 0 || victim.run_queue.queue().empty())) {
    if (const Fork fork = forks.PopOldest()) {
      self.migration_backoff.OnTaken(victim, MigrationBackoff::Work::kFork);
      return runner_.RunFork(self, victim.run_queue, fork);
    }
  }

  // A queue with an order of its own is stolen from one task at a time.
  const LockFreeQueue<Task>* const from = victim.run_queue.queue().as_default();
  const int64_t batch = from ? std::min(from->size() / 2, kMost) : 0;
  if (batch < 2 || !self.run_queue.empty()) {
    return runner_.RunFrom(self, victim.run_queue);
  }
  LockFreeQueue<Task>& into = *self.run_queue.queue().as_default();
  self.has_pushed = true;
  for (int64_t i = 0; i < batch; ++i) {
    std::optional<Task> task = victim.run_queue.Pop();
    if (!task) break;
    self.steals.Add(1);
    self.run_queue.sampler().Carry(*task,
                                   victim.run_queue.sampler().Take(*task));
    if (into.TryPush(*std::move(task))) continue;
    // Out of memory, or closed by ShutdownNow, so the task is still here.
    pool_.StopSearching(self);
    pool_.Announce();
    // NOLINTNEXTLINE(bugprone-use-after-move)
    runner_.Run(self, *task, /*room=*/false,
                self.run_queue.sampler().Take(*task));
    return true;
  }
  pool_.Announce();  // The others could not see these while they moved.
  return runner_.RunFrom(self, self.run_queue);
}

bool StealingSource::HasWorkFor(const Worker& worker) const {
  const int64_t step = worker.steps.value() + 1;
  return worker.local == nullptr || worker.local->has_queued() ||
         (IsTurnOfForks(step) && worker.local->forks().has_forks()) ||
         IsTurnOfStuck(step);
}

bool StealingSource::HasWorkBesides(const Worker& other) const {
  for (const Worker* worker = pool_.threads.workers(); worker;
       worker = worker->next) {
    const auto& each = static_cast<const StealingWorker&>(*worker);
    if (worker == &other ? each.fork_join.has_branches()
                         : each.has_stealable_work()) {
      return true;
    }
  }
  return !pool_.run_queue.empty();
}

int64_t StealingSource::CountWanted() const {
  int64_t victims = 0;
  for (const Worker* worker = pool_.threads.workers(); worker;
       worker = worker->next) {
    if (static_cast<const StealingWorker&>(*worker).has_stealable_work())
      ++victims;
  }
  return victims;
}

bool StealingSource::HasWorkWhileAsleep() const {
  for (const Worker* worker = pool_.threads.workers(); worker;
       worker = worker->next) {
    if (!worker->local->empty_while_asleep()) return true;
  }
  return false;
}

bool StealingSource::HasWork() const {
  for (const Worker* worker = pool_.threads.workers(); worker;
       worker = worker->next) {
    if (static_cast<const StealingWorker&>(*worker).has_stealable_work()) {
      return true;
    }
  }
  return false;
}

}  // namespace drover::internal
