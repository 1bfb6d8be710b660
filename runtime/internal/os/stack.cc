#include "drover/runtime/internal/os/stack.h"

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace drover::internal {
namespace {

struct StackExtent {
  uintptr_t lowest = 0;
  size_t size = 0;
};

StackExtent ExtentOfThisStack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), size};
}

}  // namespace

bool StackIsHalfUsed() {
  static constinit thread_local std::optional<StackExtent> stack;
  if (!stack) stack = ExtentOfThisStack();
  // Stacks grow down. An address below `lowest` wraps to a huge number.
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  return here - stack->lowest < stack->size / 2;
}

}  // namespace drover::internal
