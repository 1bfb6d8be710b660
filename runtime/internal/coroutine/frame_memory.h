#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_FRAME_MEMORY_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_FRAME_MEMORY_H_

#include <cstddef>
#include <new>

#include "drover/runtime/internal/base/block_cache.h"

namespace drover::internal {

// Recycles coroutines' frames. A header before each frame records its size,
// because RampGuard frees frames without being told that.
class FrameMemory {
 public:
  static void* Allocate(size_t size) {
    auto* const header = ::new (BlockCache::Allocate(BlockSize(size))) Header;
    header->frame_size = size;
    return header + 1;
  }

  // `size` must be what was given to Allocate.
  static void Free(void* frame, size_t size) {
    BlockCache::Free(static_cast<Header*>(frame) - 1, BlockSize(size));
  }
  static void Free(void* frame) {
    Free(frame, (static_cast<Header*>(frame) - 1)->frame_size);
  }

 private:
  struct alignas(__STDCPP_DEFAULT_NEW_ALIGNMENT__) Header {
    size_t frame_size;
  };

  // It is rounded up, since operator new aligns a block by its size.
  static constexpr size_t BlockSize(size_t size) {
    return (size + 2 * sizeof(Header) - 1) / sizeof(Header) * sizeof(Header);
  }
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_FRAME_MEMORY_H_
