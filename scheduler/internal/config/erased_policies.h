// A pool's policies, as the plain values that the engine works with.

#ifndef DROVER_SCHEDULER_INTERNAL_CONFIG_ERASED_POLICIES_H_
#define DROVER_SCHEDULER_INTERNAL_CONFIG_ERASED_POLICIES_H_

#include <cstdint>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/policies/growth.h"
#include "drover/policies/rejection.h"
#include "drover/policies/shedding.h"
#include "drover/runtime/task_info.h"
#include "drover/runtime/thread.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/internal/pool/task_queue.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

struct ErasedPolicies {
  // These call Resolve and Amend in preset.h, and also check the rules that
  // come from the policies.
  absl::StatusOr<PoolOptions> Resolve(PoolOptions options) const;
  absl::StatusOr<PoolOptions> Amend(const PoolOptions& current,
                                    const PoolOptions& change) const;

  Preset preset;
  bool queue_grows;
  absl::AnyInvocable<int(int core, int max) const> threads_to_keep;

  // The members from here on are not needed to validate options.
  absl::AnyInvocable<std::unique_ptr<TaskQueue>(int64_t capacity) const>
      make_queue = nullptr;
  bool blocks = false;  // Whether the rejection policy is Block.
  absl::AnyInvocable<absl::Status(Overflow&) const> on_full = nullptr;
  absl::AnyInvocable<bool(const Pressure&) const> should_grow = nullptr;
  absl::AnyInvocable<absl::StatusOr<Thread>(ThreadSpec, Thread::Body) const>
      start_thread = nullptr;
  // Null without a shedding policy.
  absl::AnyInvocable<absl::StatusOr<bool>(
      absl::Duration waited, absl::Duration now, const TaskInfo& task) const>
      should_shed = nullptr;
  // Null unless that policy has a NoteRun.
  absl::AnyInvocable<void(const TimedRun&) const> note_run = nullptr;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_CONFIG_ERASED_POLICIES_H_
