#include "drover/runtime/internal/os/fence.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace drover::internal {
namespace {

// These membarrier commands came with Linux 4.14, so older headers lack them.
constexpr int kPrivateExpedited = 1 << 3;
constexpr int kRegisterPrivateExpedited = 1 << 4;

bool Membarrier([[maybe_unused]] int command) {
#ifdef SYS_membarrier
  return syscall(SYS_membarrier, command, 0, 0) == 0;
#else
  return false;
#endif
}

}  // namespace

bool EnableHeavyFence() { return Membarrier(kRegisterPrivateExpedited); }
bool HeavyFence() { return Membarrier(kPrivateExpedited); }

}  // namespace drover::internal
