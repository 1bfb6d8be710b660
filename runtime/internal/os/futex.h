// Sleeping on a 32-bit word: the one way that Drover's threads block.

#ifndef DROVER_RUNTIME_INTERNAL_OS_FUTEX_H_
#define DROVER_RUNTIME_INTERNAL_OS_FUTEX_H_

#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

using FutexWord = Atomic<uint32_t>;

// Sleeps if `word` holds `expected`. Returns false once `deadline` has passed,
// and may return true for no reason.
bool FutexWait(const FutexWord& word, uint32_t expected, Nanos deadline);

// These only use the address, so the word may already have been destroyed by a
// thread that saw it change.
void FutexWakeOne(const FutexWord* word);
void FutexWakeAll(const FutexWord* word);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_FUTEX_H_
