// The expensive half of an asymmetric fence.
//
// A LightFence (sync.h) on one thread and a HeavyFence on another order memory
// as two sequentially consistent fences would. The first is free. The second
// interrupts every running thread of the process, so it is for rare paths.

#ifndef DROVER_RUNTIME_INTERNAL_OS_FENCE_H_
#define DROVER_RUNTIME_INTERNAL_OS_FENCE_H_

namespace drover::internal {

// Whether HeavyFence works here. The first call in a process that already has
// threads takes some milliseconds.
bool EnableHeavyFence();

// Returns false, having ordered nothing, if the system refuses.
[[nodiscard]] bool HeavyFence();

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_FENCE_H_
