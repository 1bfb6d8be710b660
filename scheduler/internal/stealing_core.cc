#include "drover/scheduler/internal/stealing_core.h"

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

  Worker* last_victim = this;
  int64_t last_theft = INT32_MIN;  // Of a task, in its turns.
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
  if (branch == nullptr) return StealTasks(self, victim);
  StopSearching(self);
  self.forker.RunStolen(*branch, victim.forker);
  return true;
}

// A thief that keeps coming back fights the owner for the head of its queue.
// So one that has just been there takes several tasks at once.
bool StealingCore::StealTasks(Thief& self, Thief& victim) {
  constexpr int64_t kRecently = 4'096;  // Turns.
  constexpr int kBatch = 64;
  if (victim.backlog.empty()) return false;
  const int64_t turn = self.turns.value();
  if (turn - std::exchange(self.last_theft, turn) > kRecently ||
      !self.backlog.empty()) {
    return RunFrom(self, victim.backlog);
  }
  for (int i = 0; i < kBatch; ++i) {
    std::optional<Task> task = victim.backlog.Pop();
    if (!task) break;
    self.steals.Add(1);
    const Sample sample = victim.backlog.sampler().Take(*task);
    // A sample's time would not survive the move.
    if (sample.weight > 0 || !self.backlog.queue().TryPush(*task)) {
      StopSearching(self);
      if (i > 0) Announce();
      RunTask(self, *task, /*local=*/true, sample);
      return true;
    }
  }
  Announce();  // The others could not see these while they moved.
  return RunFrom(self, self.backlog);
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
