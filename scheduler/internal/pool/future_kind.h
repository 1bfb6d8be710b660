#ifndef DROVER_SCHEDULER_INTERNAL_POOL_FUTURE_KIND_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_FUTURE_KIND_H_

#include <cstdint>

#include "drover/runtime/internal/future/future_core.h"

namespace drover::internal {

// The futures of this layer that FutureCast can find.
enum class FutureKind : uint8_t { kOther, kTimer, kGroupTask };

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_FUTURE_KIND_H_
