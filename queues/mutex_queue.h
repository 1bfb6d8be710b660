// A Queue (queue.h) that is a std::deque under a mutex. It is the simplest, and
// the baseline that the others are measured against.

#ifndef DROVER_QUEUES_MUTEX_QUEUE_H_
#define DROVER_QUEUES_MUTEX_QUEUE_H_

#include <cstdint>
#include <deque>
#include <iterator>
#include <optional>
#include <utility>

#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/unbounded.h"  // IWYU pragma: export

namespace drover {

template <class T>
class MutexQueue {
 public:
  using value_type = T;
  static constexpr bool kGrows = true;
  static constexpr bool kFifo = true;

  // `capacity` is exact, or kUnbounded.
  explicit MutexQueue(int64_t capacity) : capacity_(capacity) {}

  [[nodiscard]] bool TryPush(T&& item) {
    const internal::MutexLock lock(mutex_);
    if (closed_ || std::ssize(items_) >= capacity_) return false;
    items_.push_back(std::move(item));
    return true;
  }

  std::optional<T> TryPop() {
    std::optional<T> item;
    const internal::MutexLock lock(mutex_);
    if (!items_.empty()) {
      item.emplace(std::move(items_.front()));
      items_.pop_front();
    }
    return item;
  }

  bool empty() const {
    const internal::MutexLock lock(mutex_);
    return items_.empty();
  }

  void Close() {
    const internal::MutexLock lock(mutex_);
    closed_ = true;
  }

  bool closed() const {
    const internal::MutexLock lock(mutex_);
    return closed_;
  }

 private:
  const int64_t capacity_;
  mutable internal::Mutex mutex_;
  std::deque<T> items_;
  bool closed_ = false;
};

}  // namespace drover

#endif  // DROVER_QUEUES_MUTEX_QUEUE_H_
