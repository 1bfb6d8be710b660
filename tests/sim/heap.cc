#include "tests/sim/heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

namespace drover::sim {
namespace {

// Blocks start at multiples of this, and the unit before each holds its size.
constexpr size_t kUnit = 16;
constexpr size_t kHeapBytes = size_t{1} << 30;
constexpr uintptr_t kHeapAddress = uintptr_t{1} << 37;

char* heap = nullptr;
char* freed = nullptr;  // A flag for each unit.
size_t used = 0;

[[noreturn]] void Abort(const char* message) {
  std::fprintf(stderr, "FAILED memory: %s\n", message);
  std::abort();
}

size_t OffsetOf(const void* address) {
  return reinterpret_cast<uintptr_t>(address) - kHeapAddress;
}

void* Allocate(size_t size, size_t alignment) {
  const auto round_up = [](size_t n, size_t to) {
    return (n + to - 1) / to * to;
  };
  alignment = std::max(alignment, kUnit);
  size = round_up(std::max<size_t>(size, 1), alignment);
  if (heap == nullptr) return std::aligned_alloc(alignment, size);
  // Each thread has a chunk, so that threads' blocks do not share cache lines.
  constexpr size_t kChunk = 16'384;
  static constinit thread_local size_t next = 0;
  static constinit thread_local size_t end = 0;
  if (next + alignment + size > end) {
    next = used;
    end = used += round_up(alignment + size, kChunk);
    if (used > kHeapBytes) Abort("the heap is used up");
  }
  const size_t start = round_up(next + kUnit, alignment);
  next = start + size;
  std::memcpy(heap + start - kUnit, &size, sizeof(size));
  return heap + start;
}

void Free(void* block) {
  if (heap == nullptr || OffsetOf(block) >= used) return std::free(block);
  if (IsFreed(block)) Abort("a block was freed twice");
  size_t size = 0;
  std::memcpy(&size, static_cast<char*>(block) - kUnit, sizeof(size));
  std::memset(freed + OffsetOf(block) / kUnit, 1, size / kUnit);
  // A pointer that is read from here faults. Filling all of a large block would
  // mostly touch pages that the program never did.
  std::memset(block, 0xDD, std::min<size_t>(size, 4'096));
}

}  // namespace

void UseRepeatableHeap() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* const wanted = reinterpret_cast<void*>(kHeapAddress);
  if (mmap(wanted, kHeapBytes + kHeapBytes / kUnit, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != wanted) {
    Abort("the heap's address is taken");
  }
  heap = static_cast<char*>(wanted);
  freed = heap + kHeapBytes;
}

bool IsFreed(const void* address) {
  return OffsetOf(address) < used && freed[OffsetOf(address) / kUnit] != 0;
}

}  // namespace drover::sim

// The standard library's other forms call these.
void* operator new(size_t size) { return drover::sim::Allocate(size, 1); }
void* operator new(size_t size, std::align_val_t alignment) {
  return drover::sim::Allocate(size, static_cast<size_t>(alignment));
}
void operator delete(void* block) noexcept { drover::sim::Free(block); }
void operator delete(void* block, size_t /*size*/) noexcept {
  drover::sim::Free(block);
}
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  drover::sim::Free(block);
}
