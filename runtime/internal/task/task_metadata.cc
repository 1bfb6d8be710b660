#include "drover/runtime/internal/task/task_metadata.h"

#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/outcome.h"

namespace drover::internal {

void MetadataDeleter::operator()(TaskMetadata* metadata) const {
  delete metadata;
}

void TaskMetadata::Close(const absl::Status& outcome) {
  if (auto on_drop = std::exchange(options.on_drop, nullptr);
      on_drop && !started && !refused) {
    const auto tell = [&] {
      return CatchAsStatus([&] { std::exchange(on_drop, nullptr)(outcome); });
    };
    absl::Status thrown = context.Run(tell);
    if (on_drop) thrown.Update(tell());  // A hook threw.
    if (!thrown.ok()) SinkFor(reporter.get(), this)->Report(thrown);
  }
  context.value.reset();
  reporter = {};
}

}  // namespace drover::internal
