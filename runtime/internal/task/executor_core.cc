#include "drover/runtime/internal/task/executor_core.h"

#include <any>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/task/context.h"
#include "drover/runtime/internal/task/task_metadata.h"

namespace drover::internal {

Ref<FutureCore> ExecutorCore::RunOnSpareThread(FutureCore& /*future*/,
                                               SpareReason /*reason*/) {
  return {};
}

absl::Time ExecutorCore::WallClock() const { return absl::Now(); }

MetadataPtr ExecutorCore::NewMetadata(TaskOptions&& options) {
  MetadataPtr metadata = NewMetadataForLater(std::move(options));
  metadata->StartTimeout(*this);
  return metadata;
}

MetadataPtr ExecutorCore::NewMetadataForLater(TaskOptions&& options) {
  MetadataPtr metadata = MakeMetadata();
  metadata->SetOptions(std::move(options), *this);
  return metadata;
}

MetadataPtr ExecutorCore::MakeMetadata() const {
  MetadataPtr metadata(new TaskMetadata);
  metadata->context = CaptureContext();
  return metadata;
}

Context ExecutorCore::CaptureContext() const {
  if (hooks() == nullptr) return {};
  std::any value = hooks()->capture();
  return {hooks()->NewReference(), std::move(value)};
}

void ExecutorCore::RequireMetadata(const ContextHooks& hooks) {
  needs_metadata_ = true;
  if (hooks.capture) hooks_ = SharedHooks::Make(hooks);
}

void ExecutorCore::RunOnTopOf(const ExecutorCore& under) {
  root_ = under.root_;
  needs_metadata_ = hooks() != nullptr;
}

int64_t CountSubmitted(const PoolStats& stats, int64_t running) {
  return stats.queued + running + stats.suspended + stats.completed +
         stats.rejected + stats.ran_in_caller + stats.evicted + stats.expired +
         stats.shed + stats.cancelled + stats.handed_back;
}

bool AnswersShutdown(const ExecutorCore* host, const absl::Status& error) {
  return absl::IsCancelled(error) && host != nullptr && host->halted();
}

}  // namespace drover::internal
