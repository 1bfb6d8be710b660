#ifndef DROVER_RUNTIME_INTERNAL_OS_STACK_H_
#define DROVER_RUNTIME_INTERNAL_OS_STACK_H_

#include <cstddef>
#include <cstdint>

namespace drover::internal {

// The stack size of a thread that takes over from one whose stack is half used.
// Only the pages that it touches take memory.
inline constexpr size_t kSpareStackBytes = size_t{16} << 20;

struct StackExtent {
  uintptr_t lowest = 0;
  size_t size = 0;
};

// Returns the extent of the calling thread's stack, which is empty if the
// system does not say.
StackExtent ExtentOfThisStack();

// Whether the calling thread has used more than half of its stack. It is false
// on a stack that the system does not know of, such as a fiber's.
bool StackIsHalfUsed();

// Whether the calling thread has used less than an eighth of its stack. It too
// is false on a stack that the system does not know of.
bool StackIsMostlyFree();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_STACK_H_
