#ifndef DROVER_RUNTIME_INTERNAL_TASK_TASK_METADATA_H_
#define DROVER_RUNTIME_INTERNAL_TASK_TASK_METADATA_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/task/context.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/task_info.h"
#include "drover/runtime/task_options.h"

namespace drover::internal {

// What travels with a task besides its callable. Only a task that has options,
// or whose pool needs something for each task, has any. The task's future owns
// it, so such a task is given a future if it has none.
class TaskMetadata : public Recycled {
 public:
  TaskInfo info() const {
    return {name, limits_ ? limits_->wall_deadline : absl::InfiniteFuture(),
            priority, tag};
  }

  // Takes the options of a task for `executor`. Its timeout does not start
  // until StartTimeout.
  void SetOptions(TaskOptions&& options, ExecutorCore& executor) {
    name = std::move(options.name);
    priority = options.priority;
    tag = options.tag;
    if (options.deadline != absl::InfiniteFuture() ||
        options.timeout != absl::InfiniteDuration() ||
        options.max_wait != absl::InfiniteDuration() || options.on_drop) {
      SetLimits(options, executor);
    }
  }

  // Takes from `parent` what a job keeps across its suspensions. The deadline
  // is only for policies to see, since a job that has started never expires.
  void InheritFrom(const TaskMetadata& parent);

  // Sets what info() gives, and no deadline to expire by.
  void SetInfo(const TaskInfo& info);

  // Starts the timeout, if there is one that has not started. The task counts
  // as submitted now, or at `due` on the clock of `executor` if that is
  // earlier.
  void StartTimeout(const ExecutorCore& executor, Nanos due = kNever) {
    if (limits_ && limits_->timeout != absl::InfiniteDuration()) {
      ApplyTimeout(executor, due);
    }
  }

  absl::Duration max_wait() const {
    return limits_ ? limits_->max_wait : absl::InfiniteDuration();
  }

  // The task is ending with `outcome`. Calls on_drop if that is due, and lets
  // go of the user's objects.
  void Close(const absl::Status& outcome) {
    if (limits_ && limits_->on_drop) ReleaseOnDrop(outcome);
    context.value.reset();
  }

  std::string name;
  uint64_t tag = 0;
  Nanos deadline = kNever;  // When it expires, on its executor's clock.
  Nanos sheddable_since = kNever;
  Context context;

  Priority priority = Priority::kNormal;
  bool continues = false;  // It carries on earlier work, and is never shed.
  // Whether the user already takes the task for accepted. If so, a refusal has
  // to be told through on_drop.
  bool accepted = false;
  bool refused = false;  // Its submitter has been told of a refusal.
  bool started = false;

 private:
  // The options about giving up on the task. They would double the memory that
  // passes from submitter to worker, so only a task that sets one has them.
  struct Limits : Recycled {
    absl::Time wall_deadline = absl::InfiniteFuture();
    absl::Duration timeout = absl::InfiniteDuration();
    absl::Duration max_wait = absl::InfiniteDuration();
    Ref<ExecutorCore> reporter;  // For what on_drop throws, if there is one.
    absl::AnyInvocable<void(const absl::Status&)> on_drop;
  };

  void SetLimits(TaskOptions& options, ExecutorCore& executor);
  void ApplyTimeout(const ExecutorCore& executor, Nanos due);
  void ReleaseOnDrop(const absl::Status& outcome);

  std::unique_ptr<Limits> limits_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_TASK_METADATA_H_
