// A pool's queue with a lane for each Priority, first-in first-out within each.
//
//   drover::FixedPool<drover::PriorityQueue> pool(4);
//   pool.Execute(AnswerHealthCheck, {.priority = drover::Priority::kHigh});
//
// The higher lanes go first, but none is starved: when all three have tasks
// they get 12, 3 and 1 of every 16 pops. DiscardOldest evicts from the lowest
// lane that has any, and refuses a task if only more urgent ones are waiting.
//
// Each lane is a LockFreeQueue with the whole capacity, and the promises of
// queue.h hold lane by lane. A pool keeps its bound over all of them.

#ifndef DROVER_QUEUES_PRIORITY_QUEUE_H_
#define DROVER_QUEUES_PRIORITY_QUEUE_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "drover/queues/lock_free_queue.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/task.h"
#include "drover/runtime/task_options.h"

namespace drover {

class PriorityQueue {
 public:
  using value_type = Task;
  static constexpr bool kGrows = true;

  explicit PriorityQueue(int64_t capacity)
      : lanes_{Lane(capacity), Lane(capacity), Lane(capacity)} {}

  [[nodiscard]] bool TryPush(Task&& task) {
    return lanes_[static_cast<size_t>(task.priority())].TryPush(
        std::move(task));
  }

  std::optional<Task> TryPop() {
    if (empty()) return std::nullopt;
    const uint32_t pop = pops_.fetch_add(1, std::memory_order_relaxed) % 16;
    const size_t first = pop == 15 ? 2 : pop % 4 == 3 ? 1 : 0;
    return PopFirstOf({first, first == 0 ? 1U : 0U, first == 2 ? 1U : 2U});
  }

  // These two are for DiscardOldest.
  std::optional<Task> TryPopLane(Priority priority) {
    return lanes_[static_cast<size_t>(priority)].TryPop();
  }

  bool HasMoreUrgent(Priority priority) const {
    return !std::all_of(lanes_.begin(),
                        lanes_.begin() + static_cast<int>(priority),
                        std::mem_fn(&Lane::empty));
  }

  bool empty() const { return std::ranges::all_of(lanes_, &Lane::empty); }
  void Close() { std::ranges::for_each(lanes_, &Lane::Close); }
  bool closed() const { return lanes_[0].closed(); }

 private:
  using Lane = LockFreeQueue<Task>;

  std::optional<Task> PopFirstOf(std::array<size_t, 3> order) {
    for (const size_t lane : order) {
      if (std::optional<Task> task = lanes_[lane].TryPop()) return task;
    }
    return std::nullopt;
  }

  std::array<Lane, 3> lanes_;
  internal::Atomic<uint32_t> pops_{0};
};

}  // namespace drover

#endif  // DROVER_QUEUES_PRIORITY_QUEUE_H_
