// Recycles small blocks, such as futures and large closures.
//
// Each thread keeps some of the blocks that it frees, for its next allocations.
// But a task is usually allocated by its submitter and freed by a worker, which
// is the slowest case for most allocators. So a worker passes what it cannot
// keep to a depot, in batches, and other threads refill from there.
//
// A worker frees its own blocks before it sleeps, and the last of a pool's
// frees the depot's too. Any thread frees its own when it ends. Under a
// sanitizer nothing is kept.
//
// Invariant: every block comes from the global operator new, with the size of
// its class. So any thread may free it, with or without a cache.

#ifndef DROVER_RUNTIME_INTERNAL_BASE_BLOCK_CACHE_H_
#define DROVER_RUNTIME_INTERNAL_BASE_BLOCK_CACHE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>

#include "absl/container/inlined_vector.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/process.h"

namespace drover::internal {

// The blocks that a thread keeps, in a list for each class of sizes. The counts
// are in thread-local storage, so that no call has to test for a null cache.
struct FreeLists {
  static constexpr size_t kClasses = 64;

  // How many blocks each list has, and may have. The limit is zero until the
  // thread frees a block as a worker, or finds blocks in a depot.
  std::array<uint8_t, kClasses> counts = {};
  uint8_t limit = 0;
  class BlockCache* cache = nullptr;  // It has the lists' entries.
};

DROVER_VISIBLE inline constinit thread_local FreeLists this_free_lists;

class BlockCache : private ThreadExitHook {
 public:
  static void* Allocate(size_t size) {
    if (size > kLargest) return ::operator new(size);
    const size_t index = ClassOf(size);
    const size_t count = this_free_lists.counts[index];
    if (count == 0) [[unlikely]] {
      return AllocateSlowly(index);
    }
    this_free_lists.counts[index] = static_cast<uint8_t>(count - 1);
    return this_free_lists.cache->blocks_[index][count - 1];
  }

  // `size` must be what was given to Allocate.
  static void Free(void* block, size_t size) {
    if (size > kLargest) return ::operator delete(block);
    const size_t index = ClassOf(size);
    const uint8_t count = this_free_lists.counts[index];
    if (count == this_free_lists.limit) [[unlikely]] {
      return FreeSlowly(block, index);
    }
    this_free_lists.cache->blocks_[index][count] = block;
    this_free_lists.counts[index] = static_cast<uint8_t>(count + 1);
  }

  // A worker calls these as it starts, before it sleeps and as it leaves. It
  // `is_last` if no other worker of its pool is busy.
  static void OnWorkerStart();
  static void OnWorkerSleep(bool is_last);
  static void OnWorkerExit();

 private:
  class Depot;

  // Sizes that are multiples of 8 are kept as they are, since operator new
  // aligns a block by its size.
  static constexpr size_t kClasses = FreeLists::kClasses;
  static constexpr size_t ClassOf(size_t size) { return (size - 1) / 8; }
  static constexpr size_t SizeOf(size_t index) { return 8 * (index + 1); }
  static constexpr size_t kLargest = 8 * kClasses;

  // In blocks of one class.
  static constexpr uint8_t kBatch = 32;
  static constexpr uint8_t kMostKept = 2 * kBatch;

  BlockCache();
  ~BlockCache();

  // Returns null if the thread is to have no cache.
  static BlockCache* OfThisThread();

  static void* AllocateSlowly(size_t index);
  static void FreeSlowly(void* block, size_t index);
  bool TryMakeRoom(size_t index);
  void Clear();

  static std::array<Depot, kClasses> depots_;

  // Left uninitialised, so that only the classes in use take memory.
  std::array<std::array<void*, kMostKept>, kClasses> blocks_;
};

// A base for objects that are made and deleted very often. An object must be
// deleted through its own type, or through a virtual destructor.
class Recycled {
 public:
  // NOLINTNEXTLINE(misc-new-delete-overloads): its partner is the sized one.
  static void* operator new(size_t size) { return BlockCache::Allocate(size); }
  static void operator delete(void* block, size_t size) {
    BlockCache::Free(block, size);
  }

  // An over-aligned object bypasses the cache.
  static void* operator new(size_t size, std::align_val_t alignment) {
    return ::operator new(size, alignment);
  }
  static void operator delete(void* block, std::align_val_t alignment) {
    ::operator delete(block, alignment);
  }
};

template <class T>
struct RecyclingAllocator {
  using value_type = T;
  // Without this, assigning a vector would need its items to be movable.
  using propagate_on_container_move_assignment = std::true_type;

  RecyclingAllocator() = default;
  template <class U>
  // NOLINTNEXTLINE(google-explicit-constructor)
  RecyclingAllocator(const RecyclingAllocator<U>& /*other*/) {}

  // NOLINTBEGIN(bugprone-sizeof-expression): `T` may be a pointer.
  T* allocate(size_t count) {
    static_assert(alignof(T) <= alignof(void*));
    return static_cast<T*>(BlockCache::Allocate(count * sizeof(T)));
  }
  void deallocate(T* items, size_t count) {
    BlockCache::Free(static_cast<void*>(items), count * sizeof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)

  bool operator==(const RecyclingAllocator&) const = default;
};

// For the short lists that belong to a future.
template <class T, size_t kInline = 2>
using RecycledVector = absl::InlinedVector<T, kInline, RecyclingAllocator<T>>;

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BASE_BLOCK_CACHE_H_
