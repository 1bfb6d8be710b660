// Finds workers that would wait for ever, and lets them do something else.
//
// Two kinds of wait have a way out that is used only if there is no other. A
// worker that waits for room can put its task over the bound, and one that has
// no spare thread for an optional task can run that task itself. Both need a
// worker of some pool to come free, and are called escapable here.
//
// Each pool has a WaitBoard, on which its workers list themselves while they
// sleep in one of the library's waits. A worker that does so, or that leaves
// its pool, then checks whether an escapable wait needs a pool whose workers
// are all listed. That takes a few loads for each pool in the process. Only if
// one does, it follows the waits from pool to pool to see whether any can end.
//
// Invariant: of the workers that close a cycle of waits, the last to list
// itself sees all the others, since the counts are sequentially consistent.
// Boards are locked one at a time, so a search may also see a cycle that never
// existed. That costs only an early escape.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_WAIT_GRAPH_H_
#define DROVER_RUNTIME_INTERNAL_TASK_WAIT_GRAPH_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

// What a wait cannot end without: a free worker of each of `pools`, the end of
// each of `tasks` that is running, and progress by each of `threads`. The
// pointers are only compared, never followed.
struct WaitEdges {
  std::vector<const void*> pools;
  std::vector<const FutureCore*> tasks;
  std::vector<const ThreadContext*> threads;

  // Something that the library cannot see into, such as a Promise. It is taken
  // to depend on the waiter's own pool, and on no other.
  bool opaque = false;
};

class ScopedWait;

// Boards are never freed, and pass from dead pools to new ones. So the list of
// them needs no lock. Visible, so that all shared objects have one list.
class DROVER_VISIBLE WaitBoard {
 public:
  // `owner` is the pool's ExecutorCore. `threads` is for an executor whose
  // threads are not its own, and so never call AddThisThread.
  static WaitBoard& Acquire(const void* owner, int threads = 0);
  void Release() { owner_ = nullptr; }

  // The board on which the calling thread's waits are listed, or null.
  static WaitBoard* OfThisThread();

  // The thread that starts a worker calls the first, since a worker that is on
  // its way will come free too. The worker calls the others around its work.
  void CountNewThread() { ++threads_; }
  void AddThisThread() { this_thread.board = this; }
  void RemoveThisThread();

  int waiting() const { return waiting_; }

 private:
  friend class DeadlockSearch;
  friend class ScopedWait;

  // Interrupts `self`, or else the other escapable waits, if they cannot end.
  static void BreakDeadlocks(const ScopedWait* self);

  static inline constinit Atomic<WaitBoard*> boards_{nullptr};

  WaitBoard* next_ = nullptr;
  Atomic<const void*> owner_{nullptr};
  Atomic<int> threads_{0};
  Atomic<int> waiting_{0};  // The length of `waits_`.
  Atomic<int> wanted_{0};   // Escapable waits that need one of its workers.
  Mutex mutex_;
  IntrusiveList<ScopedWait> waits_;
};

// Lists the calling thread as waiting, if a worker may depend on it. The
// callbacks run on other threads, under a lock, for as long as this lives.
class ScopedWait : public ListLink<ScopedWait> {
 public:
  using Describe = absl::FunctionRef<void(WaitEdges&)>;

  explicit ScopedWait(Describe describe);

  // A wait that is escapable if `wanted` is not null. `interrupt` must wake the
  // thread, which then finds that it is deadlocked().
  ScopedWait(Describe describe, WaitBoard* wanted,
             absl::FunctionRef<void()> interrupt);

  ScopedWait(const ScopedWait&) = delete;
  ScopedWait& operator=(const ScopedWait&) = delete;
  ~ScopedWait();

  bool deadlocked() const { return deadlocked_; }

 private:
  friend class DeadlockSearch;

  WaitBoard* FindBoard();

  const ThreadContext* const thread_ = &this_thread;
  const RunScope* const running_ = this_thread.running;
  WaitBoard* const wanted_;
  WaitBoard* const board_ = FindBoard();
  const Describe describe_;
  const absl::FunctionRef<void()> interrupt_;
  Atomic<bool> deadlocked_{false};
};

// A wait for something that the library cannot see into.
class OpaqueWait : private ScopedWait {
 public:
  OpaqueWait() : ScopedWait(MarkOpaque) {}

 private:
  static void MarkOpaque(WaitEdges& edges) { edges.opaque = true; }
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_WAIT_GRAPH_H_
