// Every public header includes this, directly or not.

#ifndef DROVER_RUNTIME_INTERNAL_BASE_STANDARD_H_
#define DROVER_RUNTIME_INTERNAL_BASE_STANDARD_H_

#include "drover/runtime/internal/os/compiler.h"  // IWYU pragma: export

// The checks include a file that does not exist, whose name is the message.
// That stops the compiler at once, whereas after #error it would go on to print
// pages of other errors.
#if DROVER_CPLUSPLUS < 202002L
#include "Drover needs C++20: compile with -std=c++20 or later"
#elif defined(min) || defined(max)
#include "Drover cannot work beside the min and max macros: define NOMINMAX"
#endif

#endif  // DROVER_RUNTIME_INTERNAL_BASE_STANDARD_H_
