#include "drover/runtime/internal/os/stack.h"

#include <cstddef>
#include <cstdint>
#include <optional>

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace drover::internal {

namespace {

struct StackUse {
  uintptr_t free;  // It is more than `size` on an unknown stack.
  size_t size;
};

StackUse MeasureStack() {
  static constinit thread_local std::optional<StackExtent> stack;
  if (!stack) stack = ExtentOfThisStack();
  // A local's address would not do: AddressSanitizer keeps locals on the heap.
#ifdef _MSC_VER
  const auto here = reinterpret_cast<uintptr_t>(_AddressOfReturnAddress());
#else
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
#endif
  // Stacks grow down. An address below `lowest` wraps to a huge number.
  return {here - stack->lowest, stack->size};
}

}  // namespace

bool StackIsHalfUsed() {
  const StackUse use = MeasureStack();
  return use.free < use.size / 2;
}

bool StackIsMostlyFree() {
  const StackUse use = MeasureStack();
  return use.free <= use.size && use.size - use.free < use.size / 8;
}

}  // namespace drover::internal
