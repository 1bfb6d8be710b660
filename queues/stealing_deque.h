// A fixed-size deque of pointers for work stealing, after Chase and Lev. One
// thread, the owner, pushes and pops at the bottom; any thread steals from the
// top. It is lock-free in the formal sense.
//
//   drover::StealingDeque<Job> deque;
//   if (!deque.Push(&job)) Run(job);        // Owner.
//   if (Job* mine = deque.Pop()) ...        // Owner: the newest.
//   if (Job* stolen = deque.Steal()) ...    // Anyone: the oldest.
//
// Invariant: the items are those in [top, bottom), and top never falls.
//
// A pop lowers the bottom and then reads the top, a steal reads them in the
// other order, and a race for the last item is decided by advancing the top.
// That needs a fence on both sides, which costs more than the rest of a push
// and a pop together. But thieves take the oldest items and the owner spends
// nearly all its time among the newest. So an item that is pushed on top of
// `shallow` others is marked as deep. The owner pushes and pops it with a
// LightFence, and the rare thief who gets to it pays for a HeavyFence.
//
// A scheduler pushes and then looks for an idle thief to wake, while a thief
// declares itself idle and then looks at the deque. One of them must see the
// other, or the thief would sleep while there is work.
//
// A push on top of at most `shallow` items is sequentially consistent, which
// guarantees that. Any other push lies on top of a deep item, and the thief
// that takes that item calls HeavyFence again afterwards. Then either the push
// reads the new top and fences after all, or that thief can see the push. So a
// thief that leaves items behind must look for an idle thief to wake, as the
// owner would.

#ifndef DROVER_QUEUES_STEALING_DEQUE_H_
#define DROVER_QUEUES_STEALING_DEQUE_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/fence.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover {

template <class T, size_t kCapacity = 4096>
class StealingDeque {
 public:
  static_assert(std::has_single_bit(kCapacity));

  // `shallow` is at least 1. It should grow with the number of thieves, since
  // more of them reach deeper into the deque. Where there is no HeavyFence,
  // every item is shallow.
  explicit StealingDeque(int64_t shallow = 5)
      : shallow_(internal::EnableHeavyFence()
                     ? std::max<int64_t>(shallow, 1)
                     : static_cast<int64_t>(kCapacity)) {}

  // Where an item was pushed. It converts to false if the push failed.
  class Place {
   public:
    Place() = default;
    explicit operator bool() const { return bits_ >= 0; }

   private:
    friend class StealingDeque;
    Place(int64_t index, bool deep) : bits_(2 * index + (deep ? 1 : 0)) {}
    int64_t index() const { return bits_ >> 1; }
    bool deep() const { return (bits_ & 1) != 0; }

    int64_t bits_ = -2;
  };

  // Only the owner may push. Fails if the deque is full.
  [[nodiscard]] Place Push(T* item) {
    static_assert(alignof(T) > kDeep, "the pointer's lowest bit is a mark");
    const int64_t shallow = shallow_;
    const int64_t bottom = bottom_.load(std::memory_order_relaxed);
    // Acquire: pairs with the exchange in StealIf, so the thief that advanced
    // the top has finished reading the slot that is reused here.
    const int64_t depth = bottom - top_.load(std::memory_order_acquire);
    if (depth >= static_cast<int64_t>(kCapacity)) [[unlikely]] {
      return {};
    }
    const bool deep = depth >= shallow;
    // Release: both stores publish the item to the loads in Peek.
    SlotAt(bottom).store(reinterpret_cast<uintptr_t>(item) + (deep ? kDeep : 0),
                         std::memory_order_release);
    bottom_.store(bottom + 1, std::memory_order_release);
    internal::LightFence();
    if (bottom - top_.load(std::memory_order_relaxed) <= shallow) [[unlikely]] {
      bottom_.store(bottom + 1, std::memory_order_seq_cst);
    }
    return Place(bottom, deep);
  }

  // Removes and returns the newest item, or null. Only the owner may pop.
  T* Pop() {
    const int64_t last = bottom_.load(std::memory_order_relaxed) - 1;
    const uintptr_t entry = SlotAt(last).load(std::memory_order_relaxed);
    return PopAt(Place(last, (entry & kDeep) != 0)) ? ItemOf(entry) : nullptr;
  }

  // A quicker Pop, for an owner who knows the `place` of the last item that it
  // pushed and has not tried to pop. Returns false if that was stolen.
  [[nodiscard]] bool PopAt(Place place) {
    const int64_t index = place.index();
    if (place.deep()) [[likely]] {
      // Release: pairs with the load in Peek, so a thief that reads this bottom
      // sees the items below it.
      bottom_.store(index, std::memory_order_release);
      internal::LightFence();
    } else {
      bottom_.store(index, std::memory_order_seq_cst);
    }
    const int64_t top = top_.load(std::memory_order_seq_cst);
    return top < index || PopLast(index, top);
  }

  // Removes and returns the oldest item. Returns null if there is none, or if
  // another thread got it first.
  T* Steal() {
    return StealIf([] { return true; });
  }

  // Like Steal, but only if `wanted()` holds. It is called at a moment when the
  // item to be stolen is already in the deque.
  template <class Predicate>
  T* StealIf(Predicate wanted) {
    int64_t top = top_.load(std::memory_order_seq_cst);
    uintptr_t entry = Peek(top);
    const bool deep = (entry & kDeep) != 0;
    // The owner may have popped a deep item with only a LightFence, so fence
    // and look again. A shallow item needs no second look, since the item at
    // the top can be replaced by a shallow one but never by a deep one.
    if (deep) entry = internal::HeavyFence() ? Peek(top) : 0;
    if (entry == 0 || !wanted() ||
        !top_.compare_exchange_strong(top, top + 1,
                                      std::memory_order_seq_cst)) {
      return nullptr;
    }
    if (deep) static_cast<void>(internal::HeavyFence());
    return ItemOf(entry);
  }

  bool empty() const {
    const int64_t top = top_.load(std::memory_order_seq_cst);
    return top >= bottom_.load(std::memory_order_seq_cst);
  }

 private:
  static constexpr uintptr_t kDeep = 1;

  static T* ItemOf(uintptr_t entry) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<T*>(entry & ~kDeep);
  }

  internal::Atomic<uintptr_t>& SlotAt(int64_t index) {
    return slots_[static_cast<size_t>(index) % kCapacity];
  }

  // Races the thieves for the only item, and leaves the deque empty.
  DROVER_COLD bool PopLast(int64_t index, int64_t top) {
    const bool won =
        top == index &&
        top_.compare_exchange_strong(top, top + 1, std::memory_order_seq_cst);
    bottom_.store(std::max(top, index + 1), std::memory_order_release);
    return won;
  }

  uintptr_t Peek(int64_t top) {
    return top < bottom_.load(std::memory_order_seq_cst)
               ? SlotAt(top).load(std::memory_order_acquire)
               : 0;
  }

  alignas(internal::kFalseSharingRange) internal::Atomic<int64_t> top_{0};
  alignas(internal::kFalseSharingRange) internal::Atomic<int64_t> bottom_{0};
  const int64_t shallow_;
  internal::Atomic<uintptr_t> slots_[kCapacity] = {};
};

}  // namespace drover

#endif  // DROVER_QUEUES_STEALING_DEQUE_H_
