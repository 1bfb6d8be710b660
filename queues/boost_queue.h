// A Queue (queue.h) on boost::lockfree::queue. It has a target of its own,
// //queues:boost_queue, so that only its users depend on Boost.
//
// Boost's queue holds only trivially copyable items, so each item here lives on
// the heap; and it keeps its nodes until it is destroyed, so memory does not
// come back after a burst. Under -fno-exceptions the program must define
// boost::throw_exception.
//
// It has no size and cannot be closed, so a count stands in front of it. A push
// raises the count first and a pop lowers it first, so a pop may have to wait
// for a push that is under way. For that reason this adapter, unlike the queue
// inside it, is not lock-free in the formal sense. And while other calls are
// under way, the count can say full or empty a moment before that is so.

#ifndef DROVER_QUEUES_BOOST_QUEUE_H_
#define DROVER_QUEUES_BOOST_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <utility>

#include <boost/lockfree/queue.hpp>

#include "drover/runtime/internal/backoff.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/unbounded.h"  // IWYU pragma: export

namespace drover {

template <class T>
class BoostQueue {
 public:
  using value_type = T;
  static constexpr bool kGrows = true;

  // `capacity` is exact, or kUnbounded.
  explicit BoostQueue(int64_t capacity) : capacity_(capacity) {}

  ~BoostQueue() {
    while (TryPop()) {
    }
  }

  [[nodiscard]] bool TryPush(T&& item) {
    // Allocate first: once counted, the item has to arrive.
    std::unique_ptr<std::optional<T>> box(new (std::nothrow) std::optional<T>);
    if (box == nullptr) return false;
    int64_t word = word_.load();
    do {
      if ((word & kClosed) != 0 || word / kItem >= capacity_) return false;
    } while (!word_.compare_exchange_weak(word, word + kItem));
    box->emplace(std::move(item));
    Insert(box.release());
    return true;
  }

  std::optional<T> TryPop() {
    int64_t word = word_.load();
    do {
      if (word < kItem) return std::nullopt;
    } while (!word_.compare_exchange_weak(word, word - kItem));
    std::optional<T>* box = nullptr;
    for (internal::Backoff backoff; !boxes_.pop(box);) backoff.Wait();
    return std::move(*std::unique_ptr<std::optional<T>>(box));
  }

  bool empty() const { return word_.load() < kItem; }
  void Close() { word_.fetch_or(kClosed); }
  bool closed() const { return (word_.load() & kClosed) != 0; }

 private:
  static constexpr int64_t kClosed = 1;
  static constexpr int64_t kItem = 2;

  // A consumer may already be waiting for this item, so if Boost cannot
  // allocate a node the process ends rather than hangs.
  void Insert(std::optional<T>* box) noexcept { boxes_.push(box); }

  const int64_t capacity_;
  alignas(internal::kFalseSharingRange) std::atomic<int64_t> word_{0};
  boost::lockfree::queue<std::optional<T>*> boxes_{0};
};

}  // namespace drover

#endif  // DROVER_QUEUES_BOOST_QUEUE_H_
