// A Queue (queue.h) in one array that is allocated at construction.
//
// It takes no lock, but is not lock-free in the formal sense: a thread that is
// suspended between claiming a slot and finishing with it holds up the next
// thread to need that slot.
//
// A position is a lap and an index into the array. Producers and consumers each
// claim positions in order, by advancing `tail_` and `head_`.
//
// Invariant: a slot's sequence is the position that may be pushed there next,
// or one more than the position whose item it holds.
//
// A slot that is not ready does not prove that the queue is full or empty,
// since another thread may be halfway through using it. Only the position of
// the other end proves that.

#ifndef DROVER_QUEUES_RING_QUEUE_H_
#define DROVER_QUEUES_RING_QUEUE_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "drover/queues/internal/slot.h"
#include "drover/runtime/internal/base/console.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover {

template <class T>
class RingQueue {
 public:
  using value_type = T;
  static constexpr bool kGrows = false;
  static constexpr bool kFifo = true;
  static constexpr int64_t kMaxCapacity = int64_t{1} << 31;

  // `capacity` is exact, and from 1 to kMaxCapacity.
  explicit RingQueue(int64_t capacity)
      : capacity_(Checked(capacity)),
        lap_(std::bit_ceil(capacity_ + 1)),
        slots_(new internal::Slot<T>[static_cast<size_t>(capacity_)]) {
    for (size_t i = 0; i < capacity_; ++i) {
      slots_[i].sequence().store(i, std::memory_order_relaxed);
    }
  }

  RingQueue(const RingQueue&) = delete;
  RingQueue& operator=(const RingQueue&) = delete;

  ~RingQueue() {
    while (TryPop()) {
    }
  }

  [[nodiscard]] bool TryPush(T&& item) {
    for (internal::Backoff backoff;;) {
      uint64_t tail = tail_.load(std::memory_order_seq_cst);
      if ((tail & kClosed) != 0) return false;
      internal::Slot<T>& slot = SlotAt(tail);
      // Acquire: pairs with the release in TryPop, which emptied the slot.
      if (slot.sequence().load(std::memory_order_acquire) != tail) {
        if (head_.load(std::memory_order_seq_cst) + lap_ == tail) return false;
        backoff.Wait();
      } else if (tail_.compare_exchange_weak(tail, Next(tail),
                                             std::memory_order_seq_cst)) {
        slot.Put(std::move(item));
        // Release: publishes the item to the acquire in TryPop.
        slot.sequence().store(tail + 1, std::memory_order_release);
        return true;
      } else {
        backoff.Contended();
      }
    }
  }

  std::optional<T> TryPop() {
    for (internal::Backoff backoff;;) {
      uint64_t head = head_.load(std::memory_order_seq_cst);
      internal::Slot<T>& slot = SlotAt(head);
      if (slot.sequence().load(std::memory_order_acquire) != head + 1) {
        if (Tail() == head) return std::nullopt;
        backoff.Wait();
      } else if (head_.compare_exchange_weak(head, Next(head),
                                             std::memory_order_seq_cst)) {
        return TakeAndRelease(slot, head + lap_);
      } else {
        backoff.Contended();
      }
    }
  }

  bool empty() const {
    const uint64_t head = head_.load(std::memory_order_seq_cst);
    return Tail() == head;
  }

  void Close() { tail_.fetch_or(kClosed, std::memory_order_seq_cst); }

  bool closed() const {
    return (tail_.load(std::memory_order_seq_cst) & kClosed) != 0;
  }

 private:
  static constexpr uint64_t kClosed = uint64_t{1} << 63;

  static uint64_t Checked(int64_t capacity) {
    if (capacity < 1 || capacity > kMaxCapacity) {
      internal::Die("a RingQueue's capacity must be from 1 to 2^31");
    }
    return static_cast<uint64_t>(capacity);
  }

  static std::optional<T> TakeAndRelease(internal::Slot<T>& slot,
                                         uint64_t next_sequence) {
    std::optional<T> item = slot.Take();
    // Release: hands the slot to the acquire in TryPush.
    slot.sequence().store(next_sequence, std::memory_order_release);
    return item;
  }

  uint64_t Tail() const {
    return tail_.load(std::memory_order_seq_cst) & ~kClosed;
  }

  internal::Slot<T>& SlotAt(uint64_t position) {
    return slots_[static_cast<size_t>(position & (lap_ - 1))];
  }

  uint64_t Next(uint64_t position) const {
    const uint64_t index = position & (lap_ - 1);
    return index + 1 < capacity_ ? position + 1 : position - index + lap_;
  }

  const uint64_t capacity_;
  const uint64_t lap_;  // A power of two above the capacity.
  const std::unique_ptr<internal::Slot<T>[]> slots_;
  alignas(internal::kFalseSharingRange) internal::Atomic<uint64_t> tail_{0};
  alignas(internal::kFalseSharingRange) internal::Atomic<uint64_t> head_{0};
};

}  // namespace drover

#endif  // DROVER_QUEUES_RING_QUEUE_H_
