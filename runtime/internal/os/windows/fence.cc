#include "drover/runtime/internal/os/fence.h"

#include "drover/runtime/internal/os/windows/api.h"

namespace drover::internal {

// In many releases of Wine, FlushProcessWriteBuffers does nothing.
bool EnableHeavyFence() {
  static const bool is_wine =
      FindFunction<void (*)()>(L"ntdll.dll", "wine_get_version") != nullptr;
  return !is_wine;
}

bool HeavyFence() {
  if (!EnableHeavyFence()) return false;
  FlushProcessWriteBuffers();
  return true;
}

}  // namespace drover::internal
