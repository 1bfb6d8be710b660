// Two shared libraries, each with hidden visibility and its own copy of Drover.

#ifndef DROVER_TESTS_PROCESS_LIBRARIES_H_
#define DROVER_TESTS_PROCESS_LIBRARIES_H_

#include "drover/drover.h"

namespace drover::testing {

[[gnu::visibility("default")]] Pool* NewPoolInOneLibrary();

// Returns what went wrong, or null.
[[gnu::visibility("default")]] const char* UsePoolInAnother(Pool* pool);

}  // namespace drover::testing

#endif  // DROVER_TESTS_PROCESS_LIBRARIES_H_
