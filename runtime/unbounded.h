#ifndef DROVER_RUNTIME_UNBOUNDED_H_
#define DROVER_RUNTIME_UNBOUNDED_H_

#include "drover/runtime/internal/base/standard.h"

#include <cstdint>
#include <limits>

namespace drover {

// A capacity with no limit but memory. No default in Drover is unbounded.
inline constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

}  // namespace drover

#endif  // DROVER_RUNTIME_UNBOUNDED_H_
