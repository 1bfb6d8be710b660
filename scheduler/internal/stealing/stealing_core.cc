#include "drover/scheduler/internal/stealing/stealing_core.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "drover/queues/lock_free_queue.h"
#include "drover/runtime/task.h"
#include "drover/runtime/unbounded.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "drover/scheduler/internal/pool/run_queue.h"
#include "drover/scheduler/internal/pool/task_queue.h"
#include "drover/scheduler/internal/stealing/fork_join_worker.h"

namespace drover::internal {

struct StealingCore::StealingWorker final : Worker {
  StealingWorker(PoolCore& core, const IdleSet& idle,
                 std::unique_ptr<TaskQueue> own)
      : Worker(core),
        run_queue(core, std::move(own), /*strict=*/false),
        fork_join(core, idle, core.parallelism()) {
    local = &run_queue;
  }

  bool has_stealable_work() const {
    return fork_join.has_branches() || !run_queue.empty();
  }

  StealingWorker* last_victim = this;
  // The worker that it last looked in on, and how far that one had got.
  StealingWorker* watched = this;
  int64_t watched_steps = 0;
  RunQueue run_queue;
  ForkJoinWorker fork_join;
};

std::unique_ptr<Worker> StealingCore::NewWorker() {
  // A worker's own tasks have their priorities too.
  return std::make_unique<StealingWorker>(
      *this, idle_,
      ranks_ && policies_.queue_grows
          ? policies_.make_queue(kUnbounded)
          : std::make_unique<TaskQueueOf<LockFreeQueue<Task>>>(kUnbounded));
}

void StealingCore::Work(Worker& worker) {
  ForkJoinWorker& fork_join = static_cast<StealingWorker&>(worker).fork_join;
  fork_join.AttachToThisThread();
  PoolCore::Work(worker);
  fork_join.DetachFromThisThread();
}

bool StealingCore::RunNext(Worker& worker) {
  // Every so often each other source goes first, so that none is starved: not
  // outsiders, and not the tasks behind a worker that is blocked.
  constexpr int64_t kRound = 32;
  auto& self = static_cast<StealingWorker&>(worker);
  const int64_t step = self.steps.value();
  if ((step % kRound == 0 || (ranks_ && OutsidersAreMoreUrgent(self, step))) &&
      RunFrom(self, run_queue_)) {
    return true;
  }
  if (step % (kRound * kRound) == 1 && StealFromStuck(self)) return true;
  return (!self.run_queue.empty() && RunFrom(self, self.run_queue)) ||
         RunFrom(self, run_queue_) || StealFromAny(self);
}

// As between the lanes of one queue, the less urgent still get a share.
bool StealingCore::OutsidersAreMoreUrgent(const StealingWorker& self,
                                          int64_t step) const {
  const auto only_outsiders_above = [&](Priority priority) {
    return run_queue_.queue().HasMoreUrgent(priority) &&
           !self.run_queue.queue().HasMoreUrgent(priority);
  };
  return step % 4 != 3 && (only_outsiders_above(Priority::kNormal) ||
                           only_outsiders_above(Priority::kLow));
}

StealingCore::StealingWorker& StealingCore::NextAfter(
    const Worker& worker) const {
  return static_cast<StealingWorker&>(
      worker.next != nullptr ? *worker.next : *threads_.workers());
}

// Starts after the last victim, so that thieves spread out.
bool StealingCore::StealFromAny(StealingWorker& self) {
  const StealingWorker* const start = self.last_victim;
  do {
    self.last_victim = &NextAfter(*self.last_victim);
    if (self.last_victim != &self && StealFrom(self, *self.last_victim))
      return true;
  } while (self.last_victim != start);
  return false;
}

// For a worker that has work of its own. Each call picks the next worker that
// has some to steal, and the call after takes it if that one is still in the
// same task. A victim that is getting on would only fight for its queue.
bool StealingCore::StealFromStuck(StealingWorker& self) {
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

bool StealingCore::StealFrom(StealingWorker& self, StealingWorker& victim) {
  Branch* const branch = victim.fork_join.Steal();
  if (branch == nullptr) return StealTasks(self, victim);
  StopSearching(self);
  self.fork_join.RunStolen(*branch, victim.fork_join);
  return true;
}

// A thief that keeps coming back fights the owner for the head of its queue.
// So one that has nothing else to do takes half of what is there.
bool StealingCore::StealTasks(StealingWorker& self, StealingWorker& victim) {
  constexpr int64_t kMost = 2'048;
  if (victim.run_queue.empty()) return false;
  NotifyProducers();
  // A queue with priorities is stolen from one task at a time.
  const LockFreeQueue<Task>* const from = victim.run_queue.queue().as_default();
  const int64_t batch = from ? std::min(from->size() / 2, kMost) : 0;
  if (batch < 2 || !self.run_queue.empty()) {
    return RunFrom(self, victim.run_queue);
  }
  LockFreeQueue<Task>& into = *self.run_queue.queue().as_default();
  for (int64_t i = 0; i < batch; ++i) {
    std::optional<Task> task = victim.run_queue.Pop();
    if (!task) break;
    self.steals.Add(1);
    self.run_queue.sampler().Carry(*task,
                                   victim.run_queue.sampler().Take(*task));
    if (into.TryPush(*std::move(task))) continue;
    // Out of memory, or closed by ShutdownNow, so the task is still here.
    StopSearching(self);
    Announce();
    // NOLINTNEXTLINE(bugprone-use-after-move)
    RunTask(self, *task, /*local=*/true, self.run_queue.sampler().Take(*task));
    return true;
  }
  Announce();  // The others could not see these while they moved.
  return RunFrom(self, self.run_queue);
}

bool StealingCore::HasWork() const {
  if (PoolCore::HasWork()) return true;
  for (const Worker* worker = threads_.workers(); worker;
       worker = worker->next) {
    if (static_cast<const StealingWorker&>(*worker).has_stealable_work())
      return true;
  }
  return false;
}

}  // namespace drover::internal
