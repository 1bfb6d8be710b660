// A channel's buffer: a ring with one pusher and one popper, which may work at
// the same time. The channel has a lock for each of the two roles.
//
// Invariant: the slots from `head_` up to `tail_` hold items. Each end keeps a
// copy of the other's index, and reads the real one only when the copy says
// that it must stop. So the two share a cache line once for each batch of
// items.

#ifndef DROVER_SYNC_INTERNAL_ITEM_RING_H_
#define DROVER_SYNC_INTERNAL_ITEM_RING_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace drover::sync_internal {

// `Index` is an atomic size_t.
template <class T, class Index>
class ItemRing {
 public:
  // --- For the pusher ---

  // Whether there is a free slot, and fewer than `limit` items.
  bool HasRoom(uint64_t limit) {
    const size_t tail = tail_.load(std::memory_order_relaxed);
    limit = std::min<uint64_t>(limit, slots_.size());
    if (tail - known_head_ < limit) return true;
    // Acquire: pairs with the release in Pop, which has emptied the slots.
    known_head_ = head_.load(std::memory_order_acquire);
    return tail - known_head_ < limit;
  }

  // There must be a free slot.
  template <class... Args>
  void Push(Args&&... args) {
    const size_t tail = tail_.load(std::memory_order_relaxed);
    SlotAt(tail).emplace(std::forward<Args>(args)...);
    // Release: pairs with the acquire in HasItem.
    tail_.store(tail + 1, std::memory_order_release);
  }

  // --- For the popper ---

  bool HasItem() {
    const size_t head = head_.load(std::memory_order_relaxed);
    if (head != known_tail_) return true;
    known_tail_ = tail_.load(std::memory_order_acquire);
    return head != known_tail_;
  }

  // HasItem must have returned true.
  T Pop() {
    const size_t head = head_.load(std::memory_order_relaxed);
    std::optional<T>& slot = SlotAt(head);
    T item = *std::move(slot);
    slot.reset();
    head_.store(head + 1, std::memory_order_release);
    return item;
  }

  // --- For a thread that has both roles ---

  size_t size() const {
    return tail_.load(std::memory_order_relaxed) -
           head_.load(std::memory_order_relaxed);
  }

  // Makes sure that there is a free slot. If that throws, nothing has changed.
  void Reserve() {
    if (HasRoom(slots_.size())) return;
    std::vector<std::optional<T>> larger(
        std::max<size_t>(2 * slots_.size(), 1));
    const size_t tail = tail_.load(std::memory_order_relaxed);
    for (size_t i = known_head_; i != tail; ++i) {
      larger[i & (larger.size() - 1)].emplace(*std::move(SlotAt(i)));
    }
    slots_.swap(larger);
  }

  // Frees the memory that a burst has left, if the ring is empty.
  void Trim() {
    constexpr size_t kMostKept = 1024;
    if (slots_.size() > kMostKept && size() == 0)
      decltype(slots_)().swap(slots_);
  }

 private:
  static constexpr size_t kCacheLine = 64;

  std::optional<T>& SlotAt(size_t index) {
    return slots_[index & (slots_.size() - 1)];
  }

  std::vector<std::optional<T>> slots_;  // Their number is a power of two.

  alignas(kCacheLine) Index tail_{0};
  size_t known_head_ = 0;

  alignas(kCacheLine) Index head_{0};
  size_t known_tail_ = 0;
};

}  // namespace drover::sync_internal

#endif  // DROVER_SYNC_INTERNAL_ITEM_RING_H_
