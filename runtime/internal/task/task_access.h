// What executors may do with a Task, and users may not.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_TASK_ACCESS_H_
#define DROVER_RUNTIME_INTERNAL_TASK_TASK_ACCESS_H_

#include <cstdint>
#include <cstring>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/outcome.h"
#include "drover/runtime/task.h"

namespace drover::internal {

class TaskAccess {
 public:
  // A task that takes over a reference to `future`.
  static Task ForFuture(FutureCore* future) {
    Task task;
    task.SetFuture(future);
    return task;
  }

  // The same, in place of a `task` that is empty.
  static void SetFuture(Task& task, FutureCore* future) {
    task.SetFuture(future);
    SetOrigin(task, nullptr);
  }

  // The future of `task`, which is not empty, or null.
  static FutureCore* FutureOf(const Task& task) {
    return task.ops().has_future
               ? *std::launder(
                     reinterpret_cast<FutureCore* const*>(task.storage_))
               : nullptr;
  }

  static TaskMetadata* MetadataOf(const Task& task) {
    FutureCore* const future = FutureOf(task);
    return future != nullptr ? future->metadata() : nullptr;
  }

  // A pointer that an executor keeps in the entry of a resumption. It is null
  // for any other task that has a future.
  static const void* OriginOf(const Task& entry) {
    const void* origin = nullptr;
    std::memcpy(static_cast<void*>(&origin), entry.storage_ + sizeof(void*),
                sizeof(origin));
    return origin;
  }
  static void SetOrigin(Task& entry, const void* origin) {
    std::memcpy(entry.storage_ + sizeof(void*), static_cast<void*>(&origin),
                sizeof(origin));
  }

  // A number that a task carries while it is queued. Zero is no tag.
  static constexpr uint32_t kMaxTag = alignof(Task::Ops) / 2 - 1;
  static uint32_t TagOf(const Task& task) { return task.ops_ & kMaxTag; }
  static void SetTag(Task& task, uint32_t tag) {
    task.ops_ += uintptr_t{tag} - TagOf(task);
  }

  // Whether a task came by Executor::Post, and so has to run.
  static bool IsPosted(const Task& task) { return (task.ops_ & kPosted) != 0; }
  static void MarkPosted(Task& task) { task.ops_ |= kPosted; }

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

 private:
  static constexpr uintptr_t kPosted = kMaxTag + 1;
};

// Wraps a plain task in a future that nobody reads, so that it can carry
// metadata.
class TaskCarrier : public UnreadFuture {
 public:
  explicit TaskCarrier(Task&& task) : task_(std::move(task)) {}

  RunResult Run(ExecutorCore* host, bool counted) final;
  void Complete() final;

 private:
  absl::Status Call(ExecutorCore* host) final;
  void DestroyCallable() final {
    if (task_) task_ = Task();
  }

  Task task_;
  bool succeeded_ = false;
};

// What an entry of an executor's queue turned out to be.
struct Dequeued {
  enum class Kind : uint8_t {
    kPlain,      // It has no future, and is the caller's to run.
    kClaimed,    // Its future is the caller's to run or to fail.
    kResumed,    // It is a job that has started, and is the caller's to run.
    kCancelled,  // It is over, but the executor still counts it as waiting.
    kStale,      // Somebody else has dequeued it, and updated the counts.
  };

  // Takes the future of `task`, which was popped from a queue of `home`.
  static Dequeued Claim(Task& task, const ExecutorCore* home) {
    auto future = Ref<FutureCore>::Adopt(TaskAccess::TakeFuture(task));
    return future ? Claim(std::move(future), home) : Dequeued{Kind::kPlain};
  }

  // Takes `future` out of turn, which leaves a stale entry in the queue.
  static Dequeued Claim(Ref<FutureCore> future, const ExecutorCore* home) {
    const auto before = future->word().Dequeue(home, /*claim=*/true);
    if (!before.queued()) return {Kind::kStale, std::move(future)};
    return {before.resumable() ? Kind::kResumed
            : before.claimed() ? Kind::kCancelled
                               : Kind::kClaimed,
            std::move(future), before.takes_room()};
  }

  Kind kind;
  Ref<FutureCore> future = {};
  bool takes_room = false;  // Whether it took room when it was queued.
};

// Whether `entry` belongs to a job that has started.
bool IsResumption(const Task& entry);

// Whether `entry` may be evicted or handed back: it is neither a resumption nor
// a task that was posted.
bool IsRemovable(const Task& entry);

// Whether `entry`, in a queue of `home`, can be dropped. A future that is
// queued again has two entries. Either serves, and the other is then stale.
bool IsStale(const Task& entry, const ExecutorCore* home);

// Empties `entry`, and leaves its future alone.
inline void DropStaleEntry(Task& entry) {
  const auto reference = Ref<FutureCore>::Adopt(TaskAccess::TakeFuture(entry));
}

// Destroys `task`, and gives `reason` to its future if it has one.
void DropTask(Task& task, Outcome reason);

// DropTask, for a task whose submitter is being told `reason`.
void DropRefused(Task& task, const absl::Status& reason, ExecutorCore* host);

// Gives `task` empty metadata, and a future that nobody reads to carry it.
TaskMetadata& AttachMetadata(Task& task);

// AttachMetadata for an `executor` that needs_metadata(), if `task` has none.
void EnsureMetadata(Task& task, const ExecutorCore& executor);

// Chooses the entries of a queue that are handed back to the user. One that has
// inner tasks stays, since some of those may have to run, but gives up the
// rest.
class HandBackFilter {
 public:
  // Unless the executor is `halting`, the entries that the user could not be
  // given stay too.
  explicit HandBackFilter(bool halting) : halting_(halting) {}

  // It may be called under the queue's lock.
  bool Takes(const Task& entry);

  // To be called afterwards, with no lock held.
  void HandBackInnerTasks(std::vector<Task>& tasks) const;

 private:
  const bool halting_;
  FutureCore::Inputs outer_tasks_;
};

// For an `entry` that was taken from a queue of `home` to be handed back.
// Returns whether its task had taken room there, which `plain_takes_room` says
// for a task with no future. Drops a stale entry, and returns nothing.
std::optional<bool> DequeueUnclaimed(Task& entry, const ExecutorCore* home,
                                     bool plain_takes_room);

// Adds `task`, which has left its queue, to `tasks`. Returns false, having
// cancelled it, if it is not the user's to run.
bool HandBack(Task& task, std::vector<Task>& tasks);

// Executor::Execute for a task with options.
absl::Status ExecuteWithOptions(ExecutorCore& executor, Task& task,
                                TaskOptions&& options);

// Executor::Post.
absl::Status PostTo(ExecutorCore& executor, Task& task);

absl::Status EmptyTaskError();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_TASK_ACCESS_H_
