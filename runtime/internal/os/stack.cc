#include "drover/runtime/internal/os/stack.h"

#include <cstdint>
#include <optional>

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace drover::internal {

bool StackIsHalfUsed() {
  static constinit thread_local std::optional<StackExtent> stack;
  if (!stack) stack = ExtentOfThisStack();
  // A local's address would not do: AddressSanitizer keeps locals on the heap.
#ifdef _MSC_VER
  const auto here = reinterpret_cast<uintptr_t>(_AddressOfReturnAddress());
#else
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
#endif
  // Stacks grow down. An address below `lowest` wraps to a huge number.
  return here - stack->lowest < stack->size / 2;
}

}  // namespace drover::internal
