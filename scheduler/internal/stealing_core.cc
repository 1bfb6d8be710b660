#include "drover/scheduler/internal/stealing_core.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "drover/queues/lock_free_queue.h"
#include "drover/runtime/internal/idle_set.h"
#include "drover/runtime/task.h"
#include "drover/runtime/unbounded.h"
#include "drover/scheduler/internal/forker.h"
#include "drover/scheduler/internal/pool/run_queue.h"
#include "drover/scheduler/internal/task_queue.h"

namespace drover::internal {

struct StealingCore::Thief final : Worker {
  Thief(PoolCore& core, const IdleSet& idle, std::unique_ptr<TaskQueue> own)
      : Worker(core),
        run_queue(core, std::move(own), /*strict=*/false),
        forker(core, idle, core.parallelism()) {
    local = &run_queue;
  }

  bool has_loot() const { return forker.has_branches() || !run_queue.empty(); }

  Thief* last_victim = this;
  // The worker that it last looked in on, and how far that one had got.
  Thief* watched = this;
  int64_t watched_steps = 0;
  RunQueue run_queue;
  Forker forker;
};

std::unique_ptr<Worker> StealingCore::NewWorker() {
  // A worker's own tasks have their priorities too.
  return std::make_unique<Thief>(
      *this, idle_,
      ranks_ && blueprint_.queue_grows
          ? blueprint_.make_queue(kUnbounded)
          : std::make_unique<TaskQueueOf<LockFreeQueue<Task>>>(kUnbounded));
}

void StealingCore::Work(Worker& worker) {
  Forker& forker = static_cast<Thief&>(worker).forker;
  forker.AttachToThisThread();
  PoolCore::Work(worker);
  forker.DetachFromThisThread();
}

bool StealingCore::RunNext(Worker& worker) {
  // Every so often each other source goes first, so that none is starved: not
  // outsiders, and not the tasks behind a worker that is blocked.
  constexpr int64_t kRound = 32;
  auto& self = static_cast<Thief&>(worker);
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
bool StealingCore::OutsidersAreMoreUrgent(const Thief& self,
                                          int64_t step) const {
  const auto only_outsiders_above = [&](Priority priority) {
    return run_queue_.queue().HasMoreUrgent(priority) &&
           !self.run_queue.queue().HasMoreUrgent(priority);
  };
  return step % 4 != 3 && (only_outsiders_above(Priority::kNormal) ||
                           only_outsiders_above(Priority::kLow));
}

StealingCore::Thief& StealingCore::NextAfter(const Worker& worker) const {
  return static_cast<Thief&>(worker.next != nullptr ? *worker.next
                                                    : *crew_.workers());
}

// Starts after the last victim, so that thieves spread out.
bool StealingCore::StealFromAny(Thief& self) {
  const Thief* const start = self.last_victim;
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
bool StealingCore::StealFromStuck(Thief& self) {
  Thief& suspect = *self.watched;
  const bool stuck =
      &suspect != &self && suspect.steps.value() == self.watched_steps;
  do {
    self.watched = &NextAfter(*self.watched);
  } while (self.watched != &suspect &&
           (self.watched == &self || !self.watched->has_loot()));
  self.watched_steps = self.watched->steps.value();
  return stuck && StealFrom(self, suspect);
}

bool StealingCore::StealFrom(Thief& self, Thief& victim) {
  Branch* const branch = victim.forker.Steal();
  if (branch == nullptr) return StealTasks(self, victim);
  StopSearching(self);
  self.forker.RunStolen(*branch, victim.forker);
  return true;
}

// A thief that keeps coming back fights the owner for the head of its queue.
// So one that has nothing else to do takes half of what is there.
bool StealingCore::StealTasks(Thief& self, Thief& victim) {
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
  for (const Worker* worker = crew_.workers(); worker; worker = worker->next) {
    if (static_cast<const Thief&>(*worker).has_loot()) return true;
  }
  return false;
}

}  // namespace drover::internal
