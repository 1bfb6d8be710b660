#include "drover/runtime/internal/os/process.h"

#include <utility>

#include "drover/runtime/internal/os/windows/api.h"

namespace drover::internal {
namespace {

constinit thread_local ThreadExitHook* own_exit_hook = nullptr;

// Windows also calls this when a fiber is deleted, and on any thread. Such a
// call must not run the hook of another thread.
void WINAPI RunExitHook(void* value) {
  if (value == nullptr || value != own_exit_hook) return;
  std::exchange(own_exit_hook, nullptr)->RunAll();
}

}  // namespace

int ProcessId() { return static_cast<int>(GetCurrentProcessId()); }
int ThisThreadId() { return static_cast<int>(GetCurrentThreadId()); }

bool CallInForkedChildren(void (* /*hook*/)()) { return false; }

bool OtherThreadsWereKilled() {
  static const auto shutting_down = FindFunction<BOOLEAN(WINAPI*)()>(
      L"ntdll.dll", "RtlDllShutdownInProgress");
  return shutting_down != nullptr && shutting_down() != 0;
}

void AddThreadExitHook(ThreadExitHook& hook) {
  static const DWORD slot = FlsAlloc(RunExitHook);
  KeepThisModuleLoaded();
  hook.earlier = std::exchange(own_exit_hook, &hook);
  FlsSetValue(slot, &hook);
}

}  // namespace drover::internal
