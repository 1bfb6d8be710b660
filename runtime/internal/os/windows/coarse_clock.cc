#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/windows/api.h"

namespace drover::internal {

Nanos CoarseNow() { return static_cast<Nanos>(GetTickCount64()) * 1'000'000; }

}  // namespace drover::internal
