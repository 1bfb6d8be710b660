// A pool's queue policy, behind an interface so that the engine is not a
// template.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_TASK_QUEUE_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_TASK_QUEUE_H_

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "drover/queues/lock_free_queue.h"
#include "drover/queues/queue.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

// The members are those of the concepts in queues/queue.h. One that the queue
// lacks does nothing.
class TaskQueue {
 public:
  enum class Order : uint8_t {
    kFifo,
    kLanes,  // First-in first-out within each priority.
    kOwn,    // Unknown, so no entry may be popped ahead of its turn.
  };

  virtual ~TaskQueue() = default;

  Order order() const { return order_; }
  bool has_lanes() const { return order_ == Order::kLanes; }

  virtual bool grows() const = 0;
  virtual bool TryPush(Task& task) = 0;
  virtual std::optional<Task> TryPop() = 0;
  virtual bool empty() const = 0;
  virtual void Close() = 0;
  virtual bool closed() const = 0;

  virtual void RemoveIf(bool (*predicate)(const Task&),
                        std::vector<Task>& removed) = 0;

  virtual bool HasMoreUrgent(Priority priority) const = 0;
  virtual std::optional<Task> TryPopLane(Priority priority) = 0;

  virtual bool has_extra_spare() const = 0;
  virtual void ReleaseSpare() = 0;

  // The queue itself if it is the default one, whose calls are worth inlining.
  virtual LockFreeQueue<Task>* as_default() = 0;

 protected:
  explicit TaskQueue(Order order) : order_(order) {}

 private:
  const Order order_;
};

template <class Q>
class TaskQueueOf final : public TaskQueue {
  static_assert(
      LanedQueue<Q> ||
          !requires(Q& queue) { queue.HasMoreUrgent(Priority::kLow); },
      "a queue that has HasMoreUrgent needs TryPopLane too: see "
      "LanedQueue");

 public:
  template <class... Settings>
  explicit TaskQueueOf(int64_t capacity, const Settings&... settings)
      : TaskQueue(LanedQueue<Q>  ? Order::kLanes
                  : FifoQueue<Q> ? Order::kFifo
                                 : Order::kOwn),
        queue_(capacity, settings...) {
    // That is 4 MiB, and enough for the default bound.
    if constexpr (SpareKeepingQueue<Q>) {
      queue_.KeepSpare(PoolOptions::kDefaultCapacity);
    }
  }

  bool grows() const override { return Q::kGrows; }

  bool TryPush(Task& task) override {
    bool pushed = false;
    TryAllocate([&] { pushed = queue_.TryPush(std::move(task)); });
    return pushed;
  }

  std::optional<Task> TryPop() override { return queue_.TryPop(); }
  bool empty() const override { return queue_.empty(); }
  void Close() override { queue_.Close(); }
  bool closed() const override { return queue_.closed(); }

  void RemoveIf([[maybe_unused]] bool (*predicate)(const Task&),
                [[maybe_unused]] std::vector<Task>& removed) override {
    if constexpr (FilterableQueue<Q>) {
      TryAllocate([&] { queue_.RemoveIf(predicate, removed); });
    }
  }

  bool HasMoreUrgent([[maybe_unused]] Priority priority) const override {
    if constexpr (LanedQueue<Q>) return queue_.HasMoreUrgent(priority);
    return false;
  }

  std::optional<Task> TryPopLane([[maybe_unused]] Priority priority) override {
    if constexpr (LanedQueue<Q>) return queue_.TryPopLane(priority);
    return std::nullopt;
  }

  bool has_extra_spare() const override {
    if constexpr (SpareKeepingQueue<Q>) return queue_.has_extra_spare();
    return false;
  }

  void ReleaseSpare() override {
    if constexpr (SpareKeepingQueue<Q>) queue_.ReleaseSpare();
  }

  LockFreeQueue<Task>* as_default() override {
    if constexpr (std::is_same_v<Q, LockFreeQueue<Task>>) return &queue_;
    return nullptr;
  }

 private:
  Q queue_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_TASK_QUEUE_H_
