#include "drover/scheduler/manual_executor.h"

#include <cstdint>
#include <utility>

#include "absl/time/time.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/scheduler/internal/manual/manual_core.h"

namespace drover {
namespace {

internal::ManualCore& ManualCoreOf(const Executor& executor) {
  return static_cast<internal::ManualCore&>(*internal::CoreOf(executor));
}

}  // namespace

ManualExecutor::ManualExecutor(ManualOptions options)
    : ScheduledExecutor(
          (new internal::ManualCore(std::move(options)))->timers()) {}

ManualExecutor::~ManualExecutor() { ManualCoreOf(*this).Close(); }

int64_t ManualExecutor::AdvanceBy(absl::Duration duration) {
  return ManualCoreOf(*this).AdvanceBy(internal::ToNanos(duration));
}

absl::Duration ManualExecutor::elapsed() const {
  return absl::Nanoseconds(ManualCoreOf(*this).Clock());
}

}  // namespace drover
