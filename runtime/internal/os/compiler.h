// What compilers spell differently, and the faults of some.

#ifndef DROVER_RUNTIME_INTERNAL_OS_COMPILER_H_
#define DROVER_RUNTIME_INTERNAL_OS_COMPILER_H_

// MSVC keeps __cplusplus at C++98 unless it is given a flag.
#ifdef _MSVC_LANG
#define DROVER_CPLUSPLUS _MSVC_LANG
#else
#define DROVER_CPLUSPLUS __cplusplus
#endif

#if defined(__GNUC__) || defined(__clang__)
#define DROVER_ALWAYS_INLINE [[gnu::always_inline]] inline
#define DROVER_NOINLINE [[gnu::noinline]]
#define DROVER_FLATTEN [[gnu::flatten]]
#define DROVER_COLD [[gnu::cold]]
#else
#define DROVER_ALWAYS_INLINE __forceinline
#define DROVER_NOINLINE __declspec(noinline)
#define DROVER_FLATTEN
#define DROVER_COLD
#endif

// Inlines a function together with all that it calls.
#define DROVER_INLINE_WHOLE DROVER_FLATTEN DROVER_ALWAYS_INLINE

// In a default argument, these give the place of the call.
#define DROVER_CALLER_FILE __builtin_FILE()
#define DROVER_CALLER_LINE __builtin_LINE()

// Gives all the shared objects in a process one copy of an inline variable or
// function. Windows has no such thing: each DLL gets its own.
#ifdef _WIN32
#define DROVER_VISIBLE
#else
#define DROVER_VISIBLE [[gnu::visibility("default")]]
#endif

// MSVC ignores the standard attribute, and clang-cl rejects it.
#if __has_cpp_attribute(msvc::no_unique_address)
#define DROVER_NO_UNIQUE_ADDRESS [[msvc::no_unique_address]]
#elif __has_cpp_attribute(no_unique_address)
#define DROVER_NO_UNIQUE_ADDRESS [[no_unique_address]]
#else
#define DROVER_NO_UNIQUE_ADDRESS
#endif

// Before release 13, g++ makes a bitwise copy of a temporary aggregate or
// lambda in a co_await expression, and then destroys its members twice.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
#define DROVER_COMPILER_MISCOMPILES_COROUTINES 1
#else
#define DROVER_COMPILER_MISCOMPILES_COROUTINES 0
#endif

// From release 15.2 on, g++ needs coroutine/ramp_guard.h.
#if defined(__GNUC__) && !defined(__clang__) && \
    __GNUC__ * 100 + __GNUC_MINOR__ >= 1502
#define DROVER_COMPILER_COUNTS_FRAME_REFERENCES 1
#else
#define DROVER_COMPILER_COUNTS_FRAME_REFERENCES 0
#endif

// Where the processor has a fused multiply-add, g++ may use it in a loop's
// scalar remainder and not in its vectorised part. In the body of a loop, this
// keeps that loop scalar there.
#if !defined(__clang__) && (defined(__FP_FAST_FMA) || defined(__FP_FAST_FMAF))
#define DROVER_ROUND_ITERATIONS_ALIKE() __asm__ volatile("")
#else
#define DROVER_ROUND_ITERATIONS_ALIKE() static_cast<void>(0)
#endif

// g++ and MSVC define macros for their sanitizers, and clang has features. A
// build with a memory checker of its own defines DROVER_CHECKS_MEMORY.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
    defined(DROVER_CHECKS_MEMORY)
#define DROVER_HAS_SANITIZER true
#elif defined(__has_feature)
#define DROVER_HAS_SANITIZER                                              \
  (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || \
   __has_feature(memory_sanitizer))
#else
#define DROVER_HAS_SANITIZER false
#endif

#ifdef __OPTIMIZE__
#define DROVER_OPTIMIZED true
#else
#define DROVER_OPTIMIZED false
#endif

#endif  // DROVER_RUNTIME_INTERNAL_OS_COMPILER_H_
