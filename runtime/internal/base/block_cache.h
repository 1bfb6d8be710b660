// Keeps a few of the small blocks that a worker frees, for its next
// allocations. That takes a fifth of the time of the global allocator.
//
// Invariant: every block comes from the global operator new, with its size
// rounded up to its class. So any thread may free it, with or without a cache.

#ifndef DROVER_RUNTIME_INTERNAL_BASE_BLOCK_CACHE_H_
#define DROVER_RUNTIME_INTERNAL_BASE_BLOCK_CACHE_H_

#include <array>
#include <cstddef>
#include <new>
#include <utility>

#include "drover/runtime/internal/os/compiler.h"

namespace drover::internal {

class BlockCache;

// Null unless the thread is a worker.
DROVER_VISIBLE inline constinit thread_local BlockCache* this_block_cache =
    nullptr;

// The cache of the thread that constructs it, until it is destroyed.
class BlockCache {
 public:
  BlockCache();
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache();

  static void* Allocate(size_t size) {
    if (size > kLargest) return ::operator new(size);
    FreeList* const list = ListFor(size);
    if (list == nullptr || list->first == nullptr) {
      return ::operator new((ClassOf(size) + 1) * kGranule);
    }
    --list->length;
    return std::exchange(list->first, list->first->next);
  }

  // `size` must be what was given to Allocate.
  static void Free(void* block, size_t size) {
    FreeList* const list = size > kLargest ? nullptr : ListFor(size);
    if (list == nullptr || list->length == kMaxLength) {
      return ::operator delete(block);
    }
    ++list->length;
    list->first = ::new (block) Block{list->first};
  }

  // Returns all blocks to the global allocator.
  void Clear();

 private:
  // With these, a full cache holds 34 KiB.
  static constexpr size_t kGranule = 16;
  static constexpr size_t kLargest = 256;
  static constexpr int kMaxLength = 16;

  struct Block {
    Block* next;
  };

  struct FreeList {
    Block* first = nullptr;
    int length = 0;
  };

  static constexpr size_t ClassOf(size_t size) { return (size - 1) / kGranule; }

  static FreeList* ListFor(size_t size) {
    BlockCache* const cache = this_block_cache;
    return cache != nullptr ? &cache->lists_[ClassOf(size)] : nullptr;
  }

  std::array<FreeList, kLargest / kGranule> lists_;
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

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BASE_BLOCK_CACHE_H_
