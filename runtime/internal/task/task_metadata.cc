#include "drover/runtime/internal/task/task_metadata.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/outcome.h"

namespace drover::internal {

void MetadataDeleter::operator()(TaskMetadata* metadata) const {
  delete metadata;
}

void TaskMetadata::InheritFrom(const TaskMetadata& parent) {
  SetInfo(parent.info());
  context.hooks = parent.context.hooks;
}

void TaskMetadata::SetInfo(const TaskInfo& info) {
  name = std::string(info.name);
  priority = info.priority;
  tag = info.tag;
  if (info.deadline == absl::InfiniteFuture()) return;
  if (!limits_) limits_ = std::make_unique<Limits>();
  limits_->wall_deadline = info.deadline;
}

void TaskMetadata::SetLimits(TaskOptions& options, ExecutorCore& executor) {
  limits_ = std::make_unique<Limits>();
  limits_->wall_deadline = options.deadline;
  limits_->timeout = options.timeout;
  limits_->max_wait = options.max_wait;
  if (options.on_drop) {
    limits_->reporter = Ref<ExecutorCore>::Share(&executor);
    limits_->on_drop = std::move(options.on_drop);
  }
  if (options.deadline != absl::InfiniteFuture()) {
    const absl::Duration left = options.deadline - executor.WallClock();
    deadline = After(executor.Clock(), ToNanos(left));
  }
}

void TaskMetadata::ApplyTimeout(const ExecutorCore& executor, Nanos due) {
  const absl::Duration timeout =
      std::exchange(limits_->timeout, absl::InfiniteDuration());
  const Nanos now = executor.Clock();
  const Nanos submitted = std::min(now, due);
  deadline = std::min(deadline, After(submitted, ToNanos(timeout)));
  const absl::Duration since = absl::Nanoseconds(now - submitted);
  limits_->wall_deadline =
      std::min(limits_->wall_deadline, executor.WallClock() - since + timeout);
}

void TaskMetadata::ReleaseOnDrop(const absl::Status& outcome) {
  const Ref<ExecutorCore> host = std::move(limits_->reporter);
  auto on_drop = std::exchange(limits_->on_drop, nullptr);
  if (started || refused) return;
  const absl::Status reason =
      outcome.ok() ? absl::CancelledError("there was no error to recover from")
                   : outcome;
  const auto tell = [&] {
    return CatchAsStatus([&] { std::exchange(on_drop, nullptr)(reason); });
  };
  absl::Status thrown = context.Run(tell);
  if (on_drop) thrown.Update(tell());  // A hook threw.
  if (!thrown.ok()) SinkFor(host.get(), this)->Report(thrown);
}

}  // namespace drover::internal
