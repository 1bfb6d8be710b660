#ifndef DROVER_SCHEDULER_INTERNAL_GROUP_TASK_H_
#define DROVER_SCHEDULER_INTERNAL_GROUP_TASK_H_

#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/intrusive_list.h"

namespace drover::internal {

class Group;

// A task of a TaskGroup: a future that has no reader but its group.
class GroupTask : public FutureCore, public ListLink<GroupTask> {
 public:
  GroupTask* as_group_task() final { return this; }

  void OnUnread() final;

 protected:
  GroupTask() = default;

 private:
  friend class Group;

  // Guarded by the group's mutex, as the links are.
  Group* group_ = nullptr;

  bool held_ = false;  // Kept back by max_in_flight.
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_GROUP_TASK_H_
