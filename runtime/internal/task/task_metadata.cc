#include "drover/runtime/internal/task/task_metadata.h"

#include <algorithm>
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
  options.name = std::string(info.name);
  options.deadline = info.deadline;
  options.priority = info.priority;
  options.tag = info.tag;
}

void TaskMetadata::StartTimeout(const ExecutorCore& executor, Nanos time) {
  if (!has_timeout()) return;
  const absl::Duration timeout =
      std::exchange(options.timeout, absl::InfiniteDuration());
  deadline = std::min(deadline, After(time, ToNanos(timeout)));
  const absl::Duration since = absl::Nanoseconds(executor.Clock() - time);
  options.deadline =
      std::min(options.deadline, executor.WallClock() - since + timeout);
}

void TaskMetadata::ReleaseOnDrop(const absl::Status& outcome) {
  const Ref<ExecutorCore> host = std::move(reporter);
  auto on_drop = std::exchange(options.on_drop, nullptr);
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
