#ifndef DROVER_RUNTIME_INTERNAL_BASE_SOURCE_LINE_H_
#define DROVER_RUNTIME_INTERNAL_BASE_SOURCE_LINE_H_

#include "drover/runtime/internal/os/compiler.h"

namespace drover::internal {

// Stands in for std::source_location, which clang 14 lacks.
struct SourceLine {
  // As a default argument, this gives the line of the call.
  static constexpr SourceLine Current(const char* file = DROVER_CALLER_FILE,
                                      int line = DROVER_CALLER_LINE) {
    return {file, line};
  }

  const char* file = nullptr;
  int line = 0;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BASE_SOURCE_LINE_H_
