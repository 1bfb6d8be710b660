// A pool's queue policy, behind an interface so that the engine is not a
// template.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_TASK_QUEUE_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_TASK_QUEUE_H_

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "drover/queues/lock_free_queue.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

// See the Queue concept, and LockFreeQueue for the spare memory.
class TaskQueue {
 public:
  virtual ~TaskQueue() = default;

  virtual bool grows() const = 0;
  virtual bool TryPush(Task& task) = 0;
  virtual std::optional<Task> TryPop() = 0;
  // The two after this give nothing unless the queue ranks its tasks.
  virtual bool ranks() const = 0;
  virtual bool HasMoreUrgent(Priority priority) const = 0;
  virtual std::optional<Task> TryPopLane(Priority priority) = 0;
  virtual bool empty() const = 0;
  virtual void Close() = 0;
  virtual bool closed() const = 0;

  virtual bool has_extra_spare() const = 0;
  virtual void ReleaseSpare() = 0;

  // The queue itself if it is the default one, whose calls are worth inlining.
  virtual LockFreeQueue<Task>* as_default() = 0;
};

template <class Q>
class TaskQueueOf final : public TaskQueue {
 public:
  explicit TaskQueueOf(int64_t capacity) : queue_(capacity) {
    // 4 MiB.
    if constexpr (kKeepsSpare) queue_.KeepSpare(PoolOptions::kDefaultCapacity);
  }

  bool grows() const override { return Q::kGrows; }

  bool TryPush(Task& task) override {
    bool pushed = false;
    TryAllocate([&] { pushed = queue_.TryPush(std::move(task)); });
    return pushed;
  }

  std::optional<Task> TryPop() override { return queue_.TryPop(); }
  bool ranks() const override { return kRanks; }
  bool HasMoreUrgent([[maybe_unused]] Priority priority) const override {
    if constexpr (kRanks) return queue_.HasMoreUrgent(priority);
    return false;
  }
  std::optional<Task> TryPopLane([[maybe_unused]] Priority priority) override {
    if constexpr (kRanks) return queue_.TryPopLane(priority);
    return std::nullopt;
  }

  bool empty() const override { return queue_.empty(); }
  void Close() override { queue_.Close(); }
  bool closed() const override { return queue_.closed(); }

  bool has_extra_spare() const override {
    if constexpr (kKeepsSpare) return queue_.has_extra_spare();
    return false;
  }

  void ReleaseSpare() override {
    if constexpr (kKeepsSpare) queue_.ReleaseSpare();
  }

  LockFreeQueue<Task>* as_default() override {
    if constexpr (std::is_same_v<Q, LockFreeQueue<Task>>) return &queue_;
    return nullptr;
  }

 private:
  // TryPopLane is left out, so that a queue which lacks it does not compile.
  static constexpr bool kRanks =
      requires(Q& q) { q.HasMoreUrgent(Priority::kLow); };
  static constexpr bool kKeepsSpare = requires(Q& q) {
    q.KeepSpare(0);
    q.has_extra_spare();
    q.ReleaseSpare();
  };

  Q queue_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_TASK_QUEUE_H_
