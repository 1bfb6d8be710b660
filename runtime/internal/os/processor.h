// Instructions that differ between processors. None of them has an effect that
// a program could see.

#ifndef DROVER_RUNTIME_INTERNAL_OS_PROCESSOR_H_
#define DROVER_RUNTIME_INTERNAL_OS_PROCESSOR_H_

#include <cstddef>
#include <cstdint>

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

// Returns a count that rises at about the processor's nominal frequency, or
// zero if the processor has none that is known to.
inline uint64_t ReadCycleCounter() {
#if defined(__x86_64__) || defined(__i386__)
  return __builtin_ia32_rdtsc();
#elif (defined(_M_X64) && !defined(_M_ARM64EC)) || defined(_M_IX86)
  return __rdtsc();
#else
  return 0;
#endif
}

// Starts to fetch a cache line that is about to be written. Any address will
// do, since a prefetch never faults.
//
// This and its callers must be inlined, or GCC finds that they have no effect
// and drops the calls.
DROVER_ALWAYS_INLINE void Prefetch([[maybe_unused]] const void* address) {
#if defined(__x86_64__) && (defined(__GNUC__) || defined(__clang__))
  // The built-in only asks to read, unless the build names a recent processor.
  // The write would then need a second trip to the other core.
  __asm__ volatile("prefetchw (%0)" : : "r"(address));
#elif defined(__GNUC__) || defined(__clang__)
  __builtin_prefetch(address, /*rw=*/1);
#elif defined(_M_ARM64) || defined(_M_ARM64EC)
  __prefetch(address);
#elif defined(_M_X64) || defined(_M_IX86)
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T0);
#endif
}

// Prefetch for each cache line of an object.
DROVER_ALWAYS_INLINE void PrefetchAll(const void* object, size_t size) {
  constexpr size_t kLine = 64;
  const auto* const bytes = static_cast<const char*>(object);
  for (size_t offset = 0; offset < size; offset += kLine)
    Prefetch(bytes + offset);
  Prefetch(bytes + size - 1);
}

// Prefetch for the lines within `reach` bytes of `address`, which need not all
// be in one object.
DROVER_ALWAYS_INLINE void PrefetchAround(const void* address, size_t reach) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(address) - reach;
  for (size_t offset = 0; offset <= 2 * reach; offset += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    Prefetch(reinterpret_cast<const void*>(first + offset));
  }
}

// The same as Prefetch, for a line that will only be read.
DROVER_ALWAYS_INLINE void PrefetchToRead(const void* address) {
#if defined(__GNUC__) || defined(__clang__)
  __builtin_prefetch(address);
#else
  Prefetch(address);
#endif
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_PROCESSOR_H_
