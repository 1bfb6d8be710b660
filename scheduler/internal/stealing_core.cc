#include "drover/scheduler/internal/stealing_core.h"

#include <cstdint>
#include <memory>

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

  Worker* last_victim = this;
  Backlog backlog{
      std::make_unique<TaskQueueOf<LockFreeQueue<Task>>>(kUnbounded),
      /*strict=*/false};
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
  const int64_t turn = self.turns.value();
  if (turn % kRound == 0 && RunFrom(self, backlog_)) return true;
  if (turn % (kRound * kRound) == 1 && StealFromAny(self)) return true;
  return (!self.backlog.empty() && RunFrom(self, self.backlog)) ||
         RunFrom(self, backlog_) || StealFromAny(self);
}

// Starts after the last victim, so that thieves spread out.
bool StealingCore::StealFromAny(Thief& self) {
  Worker* const start = self.last_victim;
  do {
    Worker* const next = self.last_victim->next;
    self.last_victim = next != nullptr ? next : crew_.workers();
    auto& victim = static_cast<Thief&>(*self.last_victim);
    if (&victim != &self && StealFrom(self, victim)) return true;
  } while (self.last_victim != start);
  return false;
}

bool StealingCore::StealFrom(Thief& self, Thief& victim) {
  Branch* const branch = victim.forker.Steal();
  if (branch == nullptr) return RunFrom(self, victim.backlog);
  StopSearching(self);
  self.forker.RunStolen(*branch, victim.forker);
  return true;
}

bool StealingCore::HasWork() const {
  if (PoolCore::HasWork()) return true;
  for (const Worker* worker = crew_.workers(); worker; worker = worker->next) {
    const auto& thief = static_cast<const Thief&>(*worker);
    if (thief.forker.has_branches() || !thief.backlog.empty()) return true;
  }
  return false;
}

}  // namespace drover::internal
