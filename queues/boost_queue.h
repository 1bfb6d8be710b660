// A Queue (queue.h) on boost::lockfree::queue. With Bazel, depend on
// //queues:boost_queue and on your own Boost.Lockfree.
//
// Boost's queue holds only trivially copyable items, so each item here lives on
// the heap; and it keeps its nodes until it is destroyed, so memory does not
// come back after a burst. Under -fno-exceptions the program must define
// boost::throw_exception.
//
// It has no size and cannot be closed, so a word in front of it counts the
// items and the calls that are under way. The answers "empty", "full" and
// "closed" wait for those calls to end. For that reason this adapter, unlike
// the queue inside it, is not lock-free in the formal sense.

#ifndef DROVER_QUEUES_BOOST_QUEUE_H_
#define DROVER_QUEUES_BOOST_QUEUE_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <utility>

#if !__has_include(<boost/lockfree/queue.hpp>)
#include "BoostQueue needs Boost.Lockfree: add it to the dependencies of your own target"
#endif

#include <boost/lockfree/queue.hpp>

#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/unbounded.h"  // IWYU pragma: export

namespace drover {

template <class T>
class BoostQueue {
 public:
  using value_type = T;
  static constexpr bool kGrows = true;
  static constexpr bool kFifo = true;

  // `capacity` is exact, or kUnbounded, which here means 2^32 - 1.
  explicit BoostQueue(int64_t capacity)
      : capacity_(std::min<int64_t>(capacity, UINT32_MAX)) {}

  ~BoostQueue() {
    while (TryPop()) {
    }
  }

  [[nodiscard]] bool TryPush(T&& item) {
    std::unique_ptr<Box> box(new (std::nothrow) Box);
    if (box == nullptr || !BeginPush()) return false;
    box->emplace(std::move(item));
    Insert(box.release());
    word_.fetch_sub(kPush);
    return true;
  }

  std::optional<T> TryPop() {
    if (empty()) return std::nullopt;
    word_.fetch_add(kPop);
    Box* box = nullptr;
    const bool popped = boxes_.pop(box);
    word_.fetch_sub(kPop + (popped ? kItem : 0));
    if (!popped) return std::nullopt;
    return std::move(*std::unique_ptr<Box>(box));
  }

  bool empty() const {
    // Boost's empty() can wrongly return true while its nodes are being reused,
    // so only the count in `word_` is trusted to say that the queue is empty.
    for (internal::Backoff backoff;; backoff.Wait()) {
      if (word_.load() < kItem) return true;
      if (!boxes_.empty()) return false;
    }
  }

  void Close() {
    word_.fetch_or(kClosed);
    static_cast<void>(closed());
  }

  bool closed() const {
    for (internal::Backoff backoff;; backoff.Wait()) {
      const uint64_t word = word_.load();
      if ((word & kClosed) == 0) return false;
      if (word % kPop < kPush) return true;
    }
  }

 private:
  using Box = std::optional<T>;

  // Up to 32,767 pushes and 65,535 pops may be under way.
  static constexpr uint64_t kClosed = 1;
  static constexpr uint64_t kPush = 2;
  static constexpr uint64_t kPop = uint64_t{1} << 16;
  static constexpr uint64_t kItem = uint64_t{1} << 32;

  bool BeginPush() {
    for (internal::Backoff backoff;;) {
      uint64_t word = word_.load();
      if ((word & kClosed) != 0) return !closed();
      if (static_cast<int64_t>(word / kItem) < capacity_) {
        if (word_.compare_exchange_weak(word, word + kItem + kPush)) {
          return true;
        }
      } else if (word % kItem == 0) {
        return false;
      } else {
        backoff.Wait();
      }
    }
  }

  // The item has been moved by now, so if Boost cannot allocate a node the
  // process ends rather than lose it.
  void Insert(Box* box) noexcept { boxes_.push(box); }

  const int64_t capacity_;
  alignas(internal::kFalseSharingRange) internal::Atomic<uint64_t> word_{0};
  boost::lockfree::queue<Box*> boxes_{0};
};

}  // namespace drover

#endif  // DROVER_QUEUES_BOOST_QUEUE_H_
