// What a queue must do, to stand beside Drover's own or to serve in a pool.

#ifndef DROVER_QUEUES_QUEUE_H_
#define DROVER_QUEUES_QUEUE_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>

#include "drover/runtime/unbounded.h"  // IWYU pragma: export

namespace drover {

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
// A pool also uses these if a queue has them: LockFreeQueue's three members for
// spare memory, and PriorityQueue's two for choosing what to evict. It may call
// any member under a lock, so none may call into the pool.
template <class Q>
concept Queue = std::constructible_from<Q, int64_t> &&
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

}  // namespace drover

#endif  // DROVER_QUEUES_QUEUE_H_
