// What executors may do with a Task, and users may not.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_ACCESS_H_
#define DROVER_RUNTIME_INTERNAL_TASK_ACCESS_H_

#include <cstdint>
#include <new>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/future_word.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/task.h"

namespace drover::internal {

class TaskAccess {
 public:
  // A task that holds the producer's reference to `future`.
  static Task ForFuture(FutureCore* future) {
    Task task;
    ::new (task.storage_) FutureCore*(future);
    task.ops_ = reinterpret_cast<uintptr_t>(&Task::kFutureOps);
    return task;
  }

  // The future of `task`, which is not empty, or null.
  static FutureCore* FutureOf(const Task& task) {
    return task.ops().has_future
               ? *std::launder(
                     reinterpret_cast<FutureCore* const*>(task.storage_))
               : nullptr;
  }

  static Envelope* EnvelopeOf(const Task& task) {
    FutureCore* const future = FutureOf(task);
    return future != nullptr ? future->envelope() : nullptr;
  }

  // A number that a task carries while it is queued. Zero is no tag.
  static constexpr uint32_t kMaxTag = alignof(Task::Ops) - 1;
  static uint32_t TagOf(const Task& task) { return task.ops_ & kMaxTag; }
  static void SetTag(Task& task, uint32_t tag) {
    task.ops_ += uintptr_t{tag} - TagOf(task);
  }

  // Like FutureOf, but a task with a future is left empty and its reference
  // passes to the caller.
  static FutureCore* TakeFuture(Task& task) {
    FutureCore* const future = FutureOf(task);
    if (future != nullptr) task.ops_ = 0;
    return future;
  }

  // Runs `task` in place on behalf of `host`. Returns whether it succeeded.
  static bool Run(Task& task, ExecutorCore* host) {
    const Task::Ops& ops = task.ops();
    task.ops_ = 0;
    return ops.run(task.storage_, host);
  }
};

// What a task that has just left an executor's queue turned out to be.
struct Dequeued {
  enum class Kind : uint8_t {
    kPlain,      // It has no future, and is the caller's to run.
    kClaimed,    // Its future is the caller's to run or to fail.
    kCancelled,  // It is over, but the executor still counts it as waiting.
    kStale,      // A waiter has run it, and seen to the accounts.
  };

  // Takes the task's future, if it has one, and claims that if it can.
  static Dequeued Claim(Task& task) {
    auto future = Ref<FutureCore>::Adopt(TaskAccess::TakeFuture(task));
    if (!future) return {Kind::kPlain, {}};
    const FutureWord::Snapshot before = future->word().Dequeue(/*claim=*/true);
    return {!before.queued()   ? Kind::kStale
            : before.claimed() ? Kind::kCancelled
                               : Kind::kClaimed,
            std::move(future)};
  }

  Kind kind;
  Ref<FutureCore> future;  // The reference that the task held.
};

// Destroys `task`, and gives `reason` to its future if it has one.
void DropTask(Task& task, const absl::Status& reason, IfUnread if_unread,
              ExecutorCore* host);

// DropTask, for a task whose submitter is being told `reason`.
void DropRefused(Task& task, const absl::Status& reason, ExecutorCore* host);

// `task` in a future that nobody reads, to carry `envelope`.
Task Enclosed(Task&& task, EnvelopePtr envelope);

absl::Status EmptyTaskError();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_ACCESS_H_
