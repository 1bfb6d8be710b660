#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_TASK_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_TASK_H_

#include <cstdint>
#include <type_traits>
#include <utility>

#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_state.h"
#include "drover/scheduler/internal/pool/future_kind.h"

namespace drover::internal {

class Group;

// A task of a TaskGroup: a future whose reader is its group.
class GroupTask : public FutureCore, private Listener {
 public:
  static constexpr FutureKind kKind = FutureKind::kGroupTask;

  FutureKind kind() const final { return kKind; }

  // Lists the groups that the task has made, since it cannot end before they
  // do.
  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) override;

 protected:
  GroupTask() = default;

 private:
  friend class Group;
  friend class TaskRegistry;

  void OnReady(FutureCore& self) final;

  Group* group_ = nullptr;  // Owns a reference until the task is ready.
  bool launched_ = false;   // Whether it counts against max_in_flight.
  GroupTask* next_added_ = nullptr;  // The link in TaskRegistry's stack.
  // The open groups that this task has made. Guarded by FutureWord::Lock.
  IntrusiveList<Group> nested_;
};

template <class F>
GroupTask& NewGroupTask(F&& f) {
  static_assert(TaskBody<std::decay_t<F>>,
                "Spawn() needs a callable that takes nothing or a "
                "std::stop_token");
  return *new VoidState<GroupTask, std::decay_t<F>>(std::in_place,
                                                    std::forward<F>(f));
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_GROUP_TASK_H_
