// Drover's queues, and Boost's without our adapter. MutexQueue is a plain
// std::deque under a mutex, so it stands as a peer.

#include <cstddef>
#include <cstdint>
#include <optional>

#include <boost/lockfree/queue.hpp>

#include "bench/rows/queue_rows.h"
#include "drover/queues/boost_queue.h"
#include "drover/queues/lock_free_queue.h"
#include "drover/queues/mutex_queue.h"
#include "drover/queues/ring_queue.h"

namespace drover::bench {
namespace {

class PlainBoost {
 public:
  explicit PlainBoost(int64_t capacity)
      : queue_(static_cast<size_t>(capacity)) {}

  bool TryPush(int64_t item) { return queue_.bounded_push(item); }

  std::optional<int64_t> TryPop() {
    int64_t item = 0;
    return queue_.pop(item) ? std::optional(item) : std::nullopt;
  }

 private:
  boost::lockfree::queue<int64_t, boost::lockfree::fixed_sized<true>> queue_;
};

const bool kEntered[] = {
    EnterQueue<RingQueue<int64_t>>("RingQueue", Side::kDrover),
    EnterQueue<LockFreeQueue<int64_t>>("LockFreeQueue", Side::kDrover),
    EnterQueue<BoostQueue<int64_t>>("BoostQueue", Side::kDrover),
    EnterQueue<MutexQueue<int64_t>>("MutexQueue", Side::kPeer),
    EnterQueue<PlainBoost>("Boost.Lockfree", Side::kPeer),
};

}  // namespace
}  // namespace drover::bench
