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
    // Rounded up, since operator new aligns a block by its size.
    size = (size + 2 * sizeof(Header) - 1) / sizeof(Header) * sizeof(Header);
    return ::new (BlockCache::Allocate(size)) Header{size} + 1;
  }

  static void Free(void* frame) {
    Header* const header = static_cast<Header*>(frame) - 1;
    BlockCache::Free(header, header->block_size);
  }

 private:
  struct alignas(__STDCPP_DEFAULT_NEW_ALIGNMENT__) Header {
    size_t block_size;
  };
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_FRAME_MEMORY_H_
