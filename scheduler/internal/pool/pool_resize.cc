// PoolCore: changing the number of its threads while it runs.

#include "absl/status/status.h"
#include "drover/scheduler/internal/config/live_options.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

bool PoolCore::Prestart() {
  return !fork_detector_.forked() &&
         StartIdleThread({.ceiling = live_options_.limits().core,
                          .from_own_worker = false});
}

absl::Status PoolCore::Reconfigure(const PoolOptions& change) {
  if (fork_detector_.forked()) return ForkedError();
  if (state() != PoolState::kRunning) return closed_error_;
  if (absl::Status status = live_options_.Amend(change); !status.ok())
    return status;
  StartThreadsForQueuedTasks();
  idle_.WakeAll();  // To retire, or to time a new keep-alive.
  task_limit_.NotifyAll();
  indices_.OnLimitRaised();
  OnReconfigure();
  return absl::OkStatus();
}

void PoolCore::BeginBlocking() {
  if (!live_options_.CountBlocked(+1)) {
    ++counters_.spares_denied;
    return;
  }
  if (const Limits limits = live_options_.limits();
      threads_.count() >= limits.core) {
    StartIdleThread({.ceiling = limits.max, .if_tasks_wait = true});
  }
  StartThreadsForQueuedTasks();
  task_limit_.NotifyOne();  // A thread that may be started is room.
  indices_.OnLimitRaised();
}

void PoolCore::EndBlocking() {
  if (!live_options_.CountBlocked(-1)) return;
  StartThreadsForQueuedTasks();
  // A busy worker notices that there is one too many when its task ends.
  if (threads_.count() > live_options_.limits().max) idle_.WakeOne();
}

void PoolCore::StartThreadsForQueuedTasks() {
  // Again if a concurrent change has overtaken this one.
  for (int told = -1; told != live_options_.limits().core;) {
    told = live_options_.limits().core;
    threads_.StartOnDemandUpTo(told);
  }
  while (StartIdleThread(
      {.ceiling = live_options_.limits().core, .if_tasks_wait = true})) {
  }
  if (NeedsWorker()) Announce();
}

}  // namespace drover::internal
