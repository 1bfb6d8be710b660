// PoolCore: changing the number of its threads while it runs.

#include "absl/status/status.h"
#include "drover/scheduler/internal/pool_core.h"
#include "drover/scheduler/internal/settings.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

bool PoolCore::Prestart() {
  return !fork_.forked() &&
         HireIdle({.ceiling = settings_.limits().core, .insider = false});
}

absl::Status PoolCore::Reconfigure(const PoolOptions& change) {
  if (fork_.forked()) return ForkedError();
  if (state() != PoolState::kRunning) return closed_error_;
  if (absl::Status status = settings_.Amend(change); !status.ok())
    return status;
  StaffWaitingWork();
  idle_.WakeAll();  // To retire, or to time a new keep-alive.
  task_limit_.NotifyAll();
  indices_.OnLimitRaised();
  OnReconfigure();
  return absl::OkStatus();
}

void PoolCore::BeginBlocking() {
  if (!settings_.CountBlocked(+1)) {
    ++counters_.spares_denied;
    return;
  }
  if (const Limits limits = settings_.limits();
      crew_.threads() >= limits.core) {
    HireIdle({.ceiling = limits.max, .if_tasks_wait = true});
  }
  StaffWaitingWork();
  task_limit_.NotifyOne();  // A thread that may be started is room.
  indices_.OnLimitRaised();
}

void PoolCore::EndBlocking() {
  if (!settings_.CountBlocked(-1)) return;
  StaffWaitingWork();
  // A busy worker notices that there is one too many when its task ends.
  if (crew_.threads() > settings_.limits().max) idle_.WakeOne();
}

void PoolCore::StaffWaitingWork() {
  // Again if a concurrent change has overtaken this one.
  for (int told = -1; told != settings_.limits().core;) {
    told = settings_.limits().core;
    crew_.HireOnDemandUpTo(told);
  }
  while (
      HireIdle({.ceiling = settings_.limits().core, .if_tasks_wait = true})) {
  }
  if (NeedsWorker()) Announce();
}

}  // namespace drover::internal
