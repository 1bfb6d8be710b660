// One worker's side of fork/join.
//
// Join pushes its second branch, runs the first, and pops the second to call it
// directly. If a thief has taken it, the joiner waits, and meanwhile steals
// from that thief alone.
//
// Invariant: a worker's deque is empty when it steals, since thieves take the
// oldest branch first. So while a thief runs a branch, all that its deque holds
// descends from that branch. A joiner therefore runs only descendants of what
// it is waiting for: its stack follows the user's recursion, and nothing
// unrelated can delay it or want a lock that it holds.

#ifndef DROVER_SCHEDULER_INTERNAL_STEALING_FORK_JOIN_WORKER_H_
#define DROVER_SCHEDULER_INTERNAL_STEALING_FORK_JOIN_WORKER_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "drover/queues/stealing_deque.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/context.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/pool/idle_set.h"

namespace drover::internal {

class ForkJoinWorker;
struct PoolShared;

// What a branch needs of its joiner on a pool that has context hooks.
struct BranchContext {
  const RunScope* scope;
  Context context;
};

struct BranchContextDeleter {
  void operator()(const BranchContext* context) const;
};
using BranchContextPtr =
    std::unique_ptr<const BranchContext, BranchContextDeleter>;

// One callable of a Join, which another worker may steal. It lives on the stack
// of the joiner, the thread that called Join.
class Branch {
 protected:
  explicit Branch(void (*run)(Branch&)) : run_(run) {}

 private:
  friend class ForkJoinWorker;

  bool done() const { return state_.load(std::memory_order_seq_cst) == this; }

  void (*const run_)(Branch&);
  // The joiner's RunScope, or on a pool with context hooks, a BranchContext.
  const void* joiner_ = this_thread.running;
  // Null, then the ForkJoinWorker of the thief, then `this` once it is done.
  Atomic<void*> state_{nullptr};
};

class ForkJoinWorker {
 public:
  // `threads` sets how many of the deque's items are shallow. After
  // log2(threads) levels a tree of forks has a branch for every thread, so
  // thieves seldom reach deeper than that.
  ForkJoinWorker(PoolShared& pool, int threads);

  // The worker's thread calls these before its first task and after its last.
  void AttachToThisThread();
  void DetachFromThisThread();

  // On a pool with context hooks, this must be called before Fork. The result
  // must outlive `branch`.
  BranchContextPtr CaptureContext(Branch& branch) const;

  // A Join calls its branches in order while this many are waiting for thieves.
  using Deque = StealingDeque<Branch, 128>;
  using Place = Deque::Place;

  // Offers `branch` to thieves. Fails if the deque is full.
  [[nodiscard]] Place Fork(Branch& branch) {
    const IdleSet& idle = idle_;
    const Place place = deque_.Push(&branch);
    if (idle.WantsWorker() || progress_.armed()) [[unlikely]] {
      Announce();
    }
    return place;
  }

  // Takes back the latest branch. Returns false if it was stolen.
  [[nodiscard]] bool Reclaim(Place place) { return deque_.PopAt(place); }

  // Returns once the stolen `branch` is done.
  void Await(const Branch& branch);

  // Other workers call these, to steal from this one and run what they stole.
  bool has_branches() const { return !deque_.empty(); }
  Branch* Steal() { return deque_.Steal(); }
  void RunStolen(Branch& branch, ForkJoinWorker& victim);

 private:
  // Wakes whoever might want the branches in the deque.
  void Announce();

  void RunAsJoiner(Branch& branch);

  Deque deque_;
  PoolShared& pool_;
  const IdleSet& idle_;  // Refers to `pool_.idle`.
  Atomic<const ThreadContext*> thread_{nullptr};
  // A joiner sleeps here while this worker runs the branch stolen from it. It
  // is notified when this worker forks, and when it finishes a stolen branch.
  EventCount progress_;
};

// Both are null except on the workers of a stealing pool. The second is set
// instead of the first if the pool has context hooks, so that on other pools
// Join has nothing more to test.
DROVER_VISIBLE inline constinit thread_local ForkJoinWorker*
    this_fork_join_worker = nullptr;
DROVER_VISIBLE inline constinit thread_local ForkJoinWorker*
    this_fork_join_worker_with_context = nullptr;

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_STEALING_FORK_JOIN_WORKER_H_
