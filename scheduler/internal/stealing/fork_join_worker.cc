#include "drover/scheduler/internal/stealing/fork_join_worker.h"

#include <atomic>
#include <bit>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/internal/task/wait_graph.h"
#include "drover/scheduler/internal/pool/pool_shared.h"

namespace drover::internal {

void BranchContextDeleter::operator()(const BranchContext* context) const {
  delete context;
}

ForkJoinWorker::ForkJoinWorker(PoolShared& pool, int threads)
    : deque_(64 - std::countl_zero(static_cast<uint64_t>(threads))),
      pool_(pool),
      idle_(pool.idle) {}

void ForkJoinWorker::AttachToThisThread() {
  thread_ = &this_thread;
  (pool_.executor.hooks() != nullptr ? this_fork_join_worker_with_context
                                     : this_fork_join_worker) = this;
}

void ForkJoinWorker::DetachFromThisThread() {
  thread_ = nullptr;
  this_fork_join_worker = this_fork_join_worker_with_context = nullptr;
}

BranchContextPtr ForkJoinWorker::CaptureContext(Branch& branch) const {
  BranchContextPtr context(
      new BranchContext{this_thread.running, pool_.executor.CaptureContext()});
  branch.joiner_ = context.get();
  return context;
}

void ForkJoinWorker::Await(const Branch& branch) {
  void* state = nullptr;
  for (Backoff backoff;
       (state = branch.state_.load(std::memory_order_acquire)) == nullptr;) {
    backoff.Wait();
  }
  if (state == &branch) return;

  ForkJoinWorker& thief = *static_cast<ForkJoinWorker*>(state);
  const auto should_wake = [&] {
    return branch.done() || thief.has_branches();
  };
  while (!branch.done()) {
    // Once `branch` is done, whatever the thief forks next is unrelated to it,
    // and must not be stolen by this joiner.
    if (Branch* child = thief.deque_.StealIf([&] { return !branch.done(); })) {
      RunStolen(*child, thief);
    } else if (!this_thread.spinner.SpinUntil(should_wake)) {
      const auto describe = [&](WaitEdges& edges) {
        edges.threads.push_back(thief.thread_);
      };
      const IndexLoan loan;
      const ScopedWait wait(describe);
      thief.progress_.Await(should_wake, kNever);
    }
  }
}

void ForkJoinWorker::RunStolen(Branch& branch, ForkJoinWorker& victim) {
  branch.state_.store(this, std::memory_order_release);
  // StealingDeque requires a thief that leaves items behind to wake another.
  if (victim.has_branches()) victim.Announce();
  const RunScope* const own = this_thread.running;
  this_worker->steals.Add(1);
  this_worker->helping.Add(1);
  RunAsJoiner(branch);
  this_worker->helping.Add(-1);
  this_thread.running = own;
  // This store publishes the result to the load in Branch::done. The joiner may
  // destroy the branch at once.
  branch.state_.store(&branch, std::memory_order_seq_cst);
  progress_.NotifyAll();
}

void ForkJoinWorker::RunAsJoiner(Branch& branch) {
  if (pool_.executor.hooks() == nullptr) {
    this_thread.running = static_cast<const RunScope*>(branch.joiner_);
    return branch.run_(branch);
  }
  const auto& joiner = *static_cast<const BranchContext*>(branch.joiner_);
  this_thread.running = joiner.scope;
  bool ran = false;
  const absl::Status thrown = joiner.context.Run([&] {
    ran = true;
    branch.run_(branch);
    return absl::OkStatus();
  });
  if (!thrown.ok()) pool_.executor.Report(thrown);
  if (!ran) branch.run_(branch);  // Join promises to call every branch.
}

void ForkJoinWorker::Announce() {
  progress_.NotifyAll();
  pool_.Announce();
}

}  // namespace drover::internal
