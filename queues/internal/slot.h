#ifndef DROVER_QUEUES_INTERNAL_SLOT_H_
#define DROVER_QUEUES_INTERNAL_SLOT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Room for one item, with the sequence word that tells who may use it. A
// slot that is a whole cache line long is aligned to one.
template <class T>
class alignas(std::max({alignof(T), alignof(Atomic<uint64_t>),
                        sizeof(T) + sizeof(uint64_t) == kCacheLine ? kCacheLine
                                                                   : 1})) Slot {
 public:
  static_assert(std::is_nothrow_move_constructible_v<T>,
                "a claimed slot cannot be given back, so moving an item must "
                "not throw");

  void Put(T&& item) { ::new (storage_) T(std::move(item)); }

  std::optional<T> Take() {
    T* const item = std::launder(reinterpret_cast<T*>(storage_));
    std::optional<T> taken(std::move(*item));
    item->~T();
    return taken;
  }

  Atomic<uint64_t>& sequence() { return sequence_; }

 private:
  alignas(T) std::byte storage_[sizeof(T)];
  Atomic<uint64_t> sequence_{0};
};

}  // namespace drover::internal

#endif  // DROVER_QUEUES_INTERNAL_SLOT_H_
