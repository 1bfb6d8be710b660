#include "tests/support/heap.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

namespace drover::testing {
namespace {

constinit std::atomic<int64_t> allocations = 0;
constinit std::atomic<int64_t> live_bytes = 0;
constinit thread_local int until_failure = -1;

void* Allocate(size_t size, size_t alignment) noexcept {
  if (std::exchange(until_failure, std::max(until_failure - 1, -1)) == 0)
    return nullptr;
  void* block = nullptr;
  if (posix_memalign(&block, std::max(alignment, sizeof(void*)), size) != 0) {
    return nullptr;
  }
  allocations.fetch_add(1, std::memory_order_relaxed);
  live_bytes.fetch_add(static_cast<int64_t>(malloc_usable_size(block)),
                       std::memory_order_relaxed);
  return block;
}

void* AllocateOrThrow(size_t size, size_t alignment) {
  void* const block = Allocate(size, alignment);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void Free(void* block) noexcept {
  live_bytes.fetch_sub(static_cast<int64_t>(malloc_usable_size(block)),
                       std::memory_order_relaxed);
  std::free(block);
}

}  // namespace

int64_t AllocationCount() { return allocations; }
int64_t LiveHeapBytes() { return live_bytes; }

FailAllocation::FailAllocation(int nth) { until_failure = nth; }
FailAllocation::~FailAllocation() { until_failure = -1; }
bool FailAllocation::happened() { return until_failure < 0; }

}  // namespace drover::testing

using drover::testing::Allocate;
using drover::testing::AllocateOrThrow;
using drover::testing::Free;

void* operator new(size_t size) {
  return AllocateOrThrow(size, alignof(std::max_align_t));
}
void* operator new(size_t size, std::align_val_t alignment) {
  return AllocateOrThrow(size, static_cast<size_t>(alignment));
}
void* operator new(size_t size, const std::nothrow_t&) noexcept {
  return Allocate(size, alignof(std::max_align_t));
}
void* operator new(size_t size, std::align_val_t alignment,
                   const std::nothrow_t&) noexcept {
  return Allocate(size, static_cast<size_t>(alignment));
}
void operator delete(void* block) noexcept { Free(block); }
void operator delete(void* block, size_t) noexcept { Free(block); }
void operator delete(void* block, std::align_val_t) noexcept { Free(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept {
  Free(block);
}
