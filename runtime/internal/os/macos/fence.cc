// macOS has no call that makes other threads order their accesses, so the
// callers use full fences on both sides.

#include "drover/runtime/internal/os/fence.h"

namespace drover::internal {

bool EnableHeavyFence() { return false; }
bool HeavyFence() { return false; }

}  // namespace drover::internal
