// Running one entry of an executor's queue: claiming it, dropping it if it has
// expired, running it and counting it. Every executor does that through here.
//
// The order of the steps is what users rely on. A task is counted, and its room
// is freed, before its future becomes ready. So whoever has waited for a task
// finds it in the statistics, and can submit another in its place.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_TASK_RUNNER_H_
#define DROVER_RUNTIME_INTERNAL_TASK_TASK_RUNNER_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/processor.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/task.h"

namespace drover::internal {

// Why a task whose turn has come is not run.
struct DropReason {
  enum class Kind : uint8_t { kCancelled, kExpired, kShed };

  Kind kind;
  absl::Status error;
};

// `Host` is an executor's side of one run. It has these members, where `room`
// says whether the entry had taken room in the executor:
//
//   ExecutorCore& executor();
//
//   // A reason of the executor's own not to run `task`.
//   std::optional<DropReason> Screen(FutureCore& task);
//
//   // Each of these calls `body` and counts it. `metadata` may be null.
//   void CountTask(bool room, const TaskMetadata* metadata, auto body);
//   void CountResumption(bool room, FutureCore& job, auto body);
//   void CountDrop(bool room, DropReason::Kind kind, auto body);
//
//   void Complete(FutureCore& task);  // Calls task.Complete().
//   void OnStaleEntry();
template <class Host>
class TaskRunner {
 public:
  explicit TaskRunner(Host host) : host_(std::move(host)) {}

  // Runs an entry that was popped. `room` is for a task with no future, which
  // does not remember it. Returns false if it had been cancelled or run.
  bool Run(Task& entry, bool room) {
    ExecutorCore* const executor = &host_.executor();
    if (TaskAccess::FutureOf(entry) != nullptr) {
      // With a copy here, the path below can keep the host in registers.
      return TaskRunner(host_).Run(Dequeued::Claim(entry, executor));
    }
    host_.CountTask(room, nullptr, [&entry, executor] {
      return TaskAccess::Run(entry, executor) ? RunResult::kSucceeded
                                              : RunResult::kFailed;
    });
    return true;
  }

  // The same for an entry with a future, which has been claimed.
  bool Run(Dequeued entry) {
    if (entry.kind == Dequeued::Kind::kClaimed) [[likely]] {
      RunClaimed(*entry.future.release(), entry.takes_room);
      return true;
    }
    if (entry.kind == Dequeued::Kind::kResumed) {
      RunResumed(host_, *entry.future.release(), entry.takes_room);
      return true;
    }
    if (entry.kind == Dequeued::Kind::kCancelled) {
      host_.CountDrop(entry.takes_room, DropReason::Kind::kCancelled, [] {});
    } else {
      host_.OnStaleEntry();
    }
    return false;
  }

 private:
  // These three use up the entry's reference.

  void RunClaimed(FutureCore& task, bool room) {
    ExecutorCore* const executor = &host_.executor();
    if (const TaskMetadata* const metadata = task.metadata()) {
      // Another core has written these, and their misses should overlap.
      PrefetchAll(&task, sizeof(TaskCarrier));
      PrefetchAll(metadata, sizeof(TaskMetadata));
      if (metadata->deadline != kNever && task.Expired(executor)) [[unlikely]] {
        return Drop(host_, task, room,
                    {DropReason::Kind::kExpired, ExpiredError()});
      }
    }
    if (std::optional<DropReason> reason = host_.Screen(task)) [[unlikely]] {
      return Drop(host_, task, room, *std::move(reason));
    }
    host_.CountTask(room, task.metadata(), [&task, executor] {
      return task.Run(executor, /*counted=*/true);
    });
    host_.Complete(task);
  }

  // These two take a copy of the host, so that the common path can keep its own
  // in registers.
  DROVER_NOINLINE static void RunResumed(Host host, FutureCore& job,
                                         bool room) {
    host.CountResumption(
        room, job, [&] { return job.Run(&host.executor(), /*counted=*/true); });
    host.Complete(job);
  }

  DROVER_NOINLINE static void Drop(Host host, FutureCore& task, bool room,
                                   DropReason reason) {
    host.CountDrop(room, reason.kind,
                   [&] { task.Settle({std::move(reason.error)}); });
    task.Publish();
  }

  Host host_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_TASK_RUNNER_H_
