#ifndef DROVER_RUNTIME_INTERNAL_OS_STACK_H_
#define DROVER_RUNTIME_INTERNAL_OS_STACK_H_

#include <cstddef>

namespace drover::internal {

// The stack of a thread that takes over from one whose stack is half used. Only
// the pages that it touches take memory.
inline constexpr size_t kSpareStackBytes = size_t{16} << 20;

// Whether the calling thread has used more than half of its stack. It is false
// on a stack that the system does not know of, such as a fiber's.
bool StackIsHalfUsed();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_STACK_H_
