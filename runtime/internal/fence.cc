#include "drover/runtime/internal/fence.h"

#if defined(__linux__) && !defined(DROVER_PORTABLE)

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace drover::internal {

bool EnableHeavyFence() {
  return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0,
                 0) == 0;
}

bool HeavyFence() {
  return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

}  // namespace drover::internal

#else

namespace drover::internal {

bool EnableHeavyFence() { return false; }
bool HeavyFence() { return false; }

}  // namespace drover::internal

#endif
