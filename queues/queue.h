// What a queue must do, to stand beside Drover's own or to serve in a pool.

#ifndef DROVER_QUEUES_QUEUE_H_
#define DROVER_QUEUES_QUEUE_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "drover/runtime/unbounded.h"  // IWYU pragma: export

namespace drover {

enum class Priority : uint8_t;

// A queue that takes settings after its capacity. A pool's constructor takes
// them after the options, as it does a policy that has state.
template <class Q>
concept QueueWithSettings =
    std::constructible_from<Q, int64_t, const typename Q::Settings&>;

// A bounded first-in first-out queue for any number of producers and consumers.
//
//   drover::RingQueue<int> queue(/*capacity=*/128);
//   if (!queue.TryPush(7)) { /* full or closed */ }
//   while (std::optional<int> item = queue.TryPop()) Use(*item);
//
// Each call takes effect at one instant between its start and its return, and
// those instants fall in the single order of all sequentially consistent
// operations. A mutex gives that, as do default std::atomic operations. Pools
// rely on it: it is why no worker sleeps through a push.
//
// A pool's queue may give its tasks in another order, by Task::info() say. The
// pool may call any member under a lock, so none may call into the pool. It
// also makes use of the optional members that the concepts below describe.
template <class Q>
concept Queue = (std::constructible_from<Q, int64_t> || QueueWithSettings<Q>) &&
                requires(Q& queue, const Q& view, typename Q::value_type item) {
                  // Whether memory follows the contents, so that the capacity
                  // may be kUnbounded. If not, it is set aside at construction.
                  { Q::kGrows } -> std::convertible_to<bool>;

                  // Fails if the queue is full or closed, and then leaves
                  // `item` as it was. Out of memory, it does the same or throws
                  // std::bad_alloc.
                  { queue.TryPush(std::move(item)) } -> std::same_as<bool>;

                  // The oldest item, or nothing if the queue is empty.
                  {
                    queue.TryPop()
                  } -> std::same_as<std::optional<typename Q::value_type>>;

                  { view.empty() } -> std::same_as<bool>;

                  // Makes every later push fail. What is in the queue can
                  // still be popped, so a pop that then fails is final.
                  { queue.Close() };
                  { view.closed() } -> std::same_as<bool>;
                };

// A task that is cancelled, or run by a worker that waits for it, leaves a
// small stale entry in its queue. A pool drops those as it pops them. To keep
// them from piling up while all its workers are stuck, it needs one of the next
// three concepts.

// A queue that promises first-in first-out order. A pool may then move entries
// from its head to a list of its own.
template <class Q>
concept FifoQueue = Queue<Q> && requires { requires Q::kFifo; };

// A queue with an order of its own. RemoveIf moves the items that `predicate`
// accepts to the end of `removed`, and leaves the order of the others alone.
template <class Q>
concept FilterableQueue =
    Queue<Q> && requires(Q& queue, std::vector<typename Q::value_type>& removed,
                         bool (*predicate)(const typename Q::value_type&)) {
      queue.RemoveIf(predicate, removed);
    };

// A queue with a first-in first-out lane for each Priority, as PriorityQueue
// has. DiscardOldest then evicts from the lowest lane.
template <class Q>
concept LanedQueue = Queue<Q> && requires(Q& queue, Priority priority) {
  { std::as_const(queue).HasMoreUrgent(priority) } -> std::same_as<bool>;
  {
    queue.TryPopLane(priority)
  } -> std::same_as<std::optional<typename Q::value_type>>;
};

// A queue that keeps memory from a burst, as LockFreeQueue does. A pool has it
// give that back once a worker has been idle for a second.
template <class Q>
concept SpareKeepingQueue = Queue<Q> && requires(Q& queue, int64_t items) {
  queue.KeepSpare(items);
  { std::as_const(queue).has_extra_spare() } -> std::same_as<bool>;
  queue.ReleaseSpare();
};

}  // namespace drover

#endif  // DROVER_QUEUES_QUEUE_H_
