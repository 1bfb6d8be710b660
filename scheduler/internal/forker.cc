#include "drover/scheduler/internal/forker.h"

#include <atomic>
#include <utility>

#include "drover/runtime/internal/backoff.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/thread_context.h"
#include "drover/scheduler/internal/pool_core.h"

namespace drover::internal {

void Forker::Await(const Branch& branch) {
  void* state = nullptr;
  for (Backoff backoff;
       (state = branch.state_.load(std::memory_order_acquire)) == nullptr;) {
    backoff.Wait();
  }
  if (state == &branch) return;

  Forker& thief = *static_cast<Forker*>(state);
  const auto stirred = [&] { return branch.done() || thief.has_branches(); };
  while (!branch.done()) {
    // Once the branch is done, what the thief forks is no longer ours.
    if (Branch* child = thief.deque_.StealIf([&] { return !branch.done(); })) {
      RunStolen(*child, thief);
    } else if (!this_thread.spinner.SpinUntil(stirred)) {
      thief.progress_.Await(stirred, kNever);
    }
  }
}

void Forker::RunStolen(Branch& branch, Forker& victim) {
  branch.state_.store(this, std::memory_order_release);
  if (victim.has_branches()) victim.Announce();  // As StealingDeque requires.
  const RunScope* const own = std::exchange(this_thread.running, branch.scope_);
  this_worker->steals.Add(1);
  this_worker->helping.Add(1);
  branch.run_(branch);
  this_worker->helping.Add(-1);
  this_thread.running = own;
  // Publishes the result. The joiner may destroy the branch at once.
  branch.state_.store(&branch, std::memory_order_seq_cst);
  progress_.NotifyAll();
}

void Forker::Announce() {
  progress_.NotifyAll();
  pool_.Announce();
}

}  // namespace drover::internal
