// The queues of moodycamel and atomic_queue.

#include <atomic_queue/atomic_queue.h>
#include <concurrentqueue/concurrentqueue.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "bench/rows/queue_rows.h"

namespace drover::bench {
namespace {

// It keeps the order of each producer's items only. Its docs advise a token for
// each thread.
class Moodycamel {
  using Queue = moodycamel::ConcurrentQueue<int64_t>;

 public:
  explicit Moodycamel(int64_t capacity)
      : capacity_(static_cast<size_t>(capacity)), queue_(capacity_) {}

  // A row's threads each use one queue, and end before it does. A producer
  // keeps the blocks that it has taken, so another may have to allocate its
  // own.
  bool TryPush(int64_t item) {
    thread_local const moodycamel::ProducerToken token(queue_);
    return queue_.try_enqueue(token, item) ||
           (queue_.size_approx() < capacity_ / 2 &&
            queue_.enqueue(token, item));
  }

  std::optional<int64_t> TryPop() {
    thread_local moodycamel::ConsumerToken token(queue_);
    int64_t item = 0;
    return queue_.try_dequeue(token, item) ? std::optional(item) : std::nullopt;
  }

 private:
  const size_t capacity_;
  Queue queue_;
};

// Its quickest kind, which takes only atomic items and reserves zero.
class AtomicQueue {
 public:
  explicit AtomicQueue(int64_t capacity)
      : queue_(static_cast<unsigned>(capacity)) {}

  bool TryPush(int64_t item) { return queue_.try_push(item); }

  std::optional<int64_t> TryPop() {
    int64_t item = 0;
    return queue_.try_pop(item) ? std::optional(item) : std::nullopt;
  }

 private:
  atomic_queue::AtomicQueueB<int64_t> queue_;
};

const bool kEntered[] = {
    EnterQueue<Moodycamel>("moodycamel", Side::kPeer),
    EnterQueue<AtomicQueue>("atomic_queue", Side::kPeer),
};

}  // namespace
}  // namespace drover::bench
