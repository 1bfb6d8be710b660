// Hints to the processor. None of them changes what a program computes.

#ifndef DROVER_RUNTIME_INTERNAL_OS_PROCESSOR_H_
#define DROVER_RUNTIME_INTERNAL_OS_PROCESSOR_H_

#include "drover/runtime/internal/os/compiler.h"

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace drover::internal {

// Tells the processor that the thread is in a busy wait.
inline void SpinHint() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#elif defined(_M_ARM64) || defined(_M_ARM64EC)
  __isb(_ARM64_BARRIER_SY);
#elif defined(_M_X64) || defined(_M_IX86)
  _mm_pause();
#endif
}

// Starts to fetch a cache line that is about to be written. Any address will
// do, since a prefetch never faults.
//
// This and its callers must be inlined, or GCC finds that they have no effect
// and drops the calls.
DROVER_ALWAYS_INLINE void Prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__) || defined(__clang__)
  __builtin_prefetch(address, /*rw=*/1);
#elif defined(_M_ARM64) || defined(_M_ARM64EC)
  __prefetch(address);
#elif defined(_M_X64) || defined(_M_IX86)
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T0);
#endif
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_PROCESSOR_H_
