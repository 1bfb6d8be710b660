// Every public header includes this, directly or not.

#ifndef DROVER_RUNTIME_INTERNAL_STANDARD_H_
#define DROVER_RUNTIME_INTERNAL_STANDARD_H_

#if __cplusplus < 202002L
// A missing file stops the compiler, where #error would let it go on for pages.
#include "Drover needs C++20: compile with -std=c++20 or later"
#endif

#endif  // DROVER_RUNTIME_INTERNAL_STANDARD_H_
