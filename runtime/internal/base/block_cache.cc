#include "drover/runtime/internal/base/block_cache.h"

#include <new>
#include <utility>

#include "drover/runtime/internal/os/compiler.h"

namespace drover::internal {

// A sanitizer could not see the use of a block that is free but cached.
BlockCache::BlockCache() {
  if (!DROVER_HAS_SANITIZER) this_block_cache = this;
}

BlockCache::~BlockCache() {
  this_block_cache = nullptr;
  Clear();
}

void BlockCache::Clear() {
  for (FreeList& list : lists_) {
    for (; list.length > 0; --list.length) {
      ::operator delete(std::exchange(list.first, list.first->next));
    }
  }
}

}  // namespace drover::internal
