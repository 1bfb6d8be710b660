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
#include "drover/scheduler/internal/backlog.h"
#include "drover/scheduler/internal/forker.h"
#include "drover/scheduler/internal/task_queue.h"

namespace drover::internal {

struct StealingCore::Thief final : Worker {
  Thief(PoolCore& core, const IdleSet& idle)
      : forker(core, idle, core.parallelism()) {
    local = &backlog;
  }

  bool has_loot() const { return forker.has_branches() || !backlog.empty(); }

  Thief* last_victim = this;
  // The worker that it last looked in on, and how far that one had got.
  Thief* watched = this;
  int64_t watched_steps = 0;
  Backlog backlog{
      std::make_unique<TaskQueueOf<LockFreeQueue<Task>>>(kUnbounded),
      /*strict=*/false};
  LockFreeQueue<Task>& queue = *backlog.queue().as_default();
  Forker forker;
};

std::unique_ptr<Worker> StealingCore::NewWorker() {
  return std::make_unique<Thief>(*this, idle_);
}

void StealingCore::Work(Worker& worker) {
  this_forker = &static_cast<Thief&>(worker).forker;
  PoolCore::Work(worker);
  this_forker = nullptr;
}

bool StealingCore::RunNext(Worker& worker) {
  // Every so often each other source goes first, so that none is starved: not
  // outsiders, and not the tasks behind a worker that is blocked.
  constexpr int64_t kRound = 32;
  auto& self = static_cast<Thief&>(worker);
  const int64_t step = self.steps.value();
  if (step % kRound == 0 && RunFrom(self, backlog_)) return true;
  if (step % (kRound * kRound) == 1 && StealFromStuck(self)) return true;
  return (!self.backlog.empty() && RunFrom(self, self.backlog)) ||
         RunFrom(self, backlog_) || StealFromAny(self);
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
  if (victim.backlog.empty()) return false;
  const int64_t batch = std::min(victim.queue.size() / 2, kMost);
  if (batch < 2 || !self.backlog.empty()) return RunFrom(self, victim.backlog);
  for (int64_t i = 0; i < batch; ++i) {
    std::optional<Task> task = victim.backlog.Pop();
    if (!task) break;
    self.steals.Add(1);
    self.backlog.sampler().Carry(*task, victim.backlog.sampler().Take(*task));
    if (self.queue.TryPush(*std::move(task))) continue;
    // Out of memory, or closed by ShutdownNow, so the task is still here.
    StopSearching(self);
    Announce();
    // NOLINTNEXTLINE(bugprone-use-after-move)
    RunTask(self, *task, /*local=*/true, self.backlog.sampler().Take(*task));
    return true;
  }
  Announce();  // The others could not see these while they moved.
  return RunFrom(self, self.backlog);
}

bool StealingCore::HasWork() const {
  if (PoolCore::HasWork()) return true;
  for (const Worker* worker = crew_.workers(); worker; worker = worker->next) {
    if (static_cast<const Thief&>(*worker).has_loot()) return true;
  }
  return false;
}

}  // namespace drover::internal
