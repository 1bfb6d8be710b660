// What a policy can see of a task.
//
//   absl::Status OnFull(drover::Overflow& overflow) const {
//     const bool urgent = overflow.task().priority == drover::Priority::kHigh;
//     return urgent ? drover::Block().OnFull(overflow) : overflow.Refusal();
//   }

#ifndef DROVER_RUNTIME_TASK_INFO_H_
#define DROVER_RUNTIME_TASK_INFO_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/task_options.h"

namespace drover {

// The fields come from the task's TaskOptions, and do not change while it is
// queued. Each time a coroutine is queued to resume, it has the fields of the
// task that started it.
struct TaskInfo {
  // The view is valid until the task runs or is destroyed.
  absl::string_view name = {};

  // The earlier of TaskOptions::deadline and the end of its timeout.
  absl::Time deadline = absl::InfiniteFuture();

  Priority priority = Priority::kNormal;
  uint64_t tag = 0;

  bool operator==(const TaskInfo&) const = default;
};

}  // namespace drover

#endif  // DROVER_RUNTIME_TASK_INFO_H_
