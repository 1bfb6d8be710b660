// The tasks of a group, for whoever waits for them or cancels them.
//
// Adding a task is one push on a lock-free stack, and a task that ends does
// nothing here at all. A reader takes a lock, moves the whole stack to a list,
// and drops the tasks that are ready. The stack is only ever pushed on and
// taken whole, so it has no ABA problem.
//
// Invariant: every task that was added and is not ready is on the stack or in
// the list. Both the push and the taking are sequentially consistent.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_TASK_REGISTRY_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_TASK_REGISTRY_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/scheduler/internal/parallel/group_task.h"

namespace drover::internal {

// Thread-safe.
class TaskRegistry {
 public:
  ~TaskRegistry() { TakeStack(); }

  // Takes over one of the caller's references to `task`.
  void Add(GroupTask& task);

  // Adds up to `limit` unfinished tasks, oldest first, from `cursor` on, and
  // advances `cursor`. Returns whether there are more.
  bool List(FutureCore::Dependencies& tasks, uint64_t& cursor, size_t limit);

  // Drops the tasks that are ready, if they are most of the list.
  void Prune(int64_t unfinished);

 private:
  struct Entry {
    uint64_t sequence;
    Ref<FutureCore> task;
  };

  // These need `mutex_`.
  void TakeStack();
  void ListTaken();

  Atomic<GroupTask*> stack_{nullptr};

  Mutex mutex_;
  // Tasks that were taken off the stack and are not yet in `list_`. They stay
  // here if growing `list_` runs out of memory.
  GroupTask* taken_ = nullptr;
  std::vector<Entry> list_;
  size_t first_unfinished_ = 0;  // The tasks before it in `list_` are ready.
  uint64_t next_sequence_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_TASK_REGISTRY_H_
