// A thread has a priority, but no scheduling class and no timer slack.

#include "drover/runtime/internal/os/thread.h"

#include <process.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/os/platform.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/os/windows/api.h"
#include "drover/runtime/thread.h"

namespace drover::internal {
namespace {

unsigned __stdcall RunAndDelete(void* argument) {
  const std::unique_ptr<ThreadMain> main(static_cast<ThreadMain*>(argument));
  std::move (*main)();
  return 0;
}

// SetThreadDescription came with Windows 10 version 1607.
void NameThisThread(const std::string& name) {
  static const auto set_description =
      FindFunction<HRESULT(WINAPI*)(HANDLE, PCWSTR)>(L"kernelbase.dll",
                                                     "SetThreadDescription");
  std::array<wchar_t, kPlatform.max_thread_name_bytes + 1> wide = {};
  MultiByteToWideChar(CP_UTF8, 0, name.c_str(), -1, wide.data(),
                      static_cast<int>(wide.size()));
  if (set_description != nullptr) {
    set_description(GetCurrentThread(), wide.data());
  }
}

int PriorityFor(const ThreadSpec& spec) {
  if (spec.niceness <= -10) return THREAD_PRIORITY_HIGHEST;
  if (spec.niceness < 0) return THREAD_PRIORITY_ABOVE_NORMAL;
  if (spec.niceness >= 10) return THREAD_PRIORITY_LOWEST;
  if (spec.niceness > 0) return THREAD_PRIORITY_BELOW_NORMAL;
  return spec.scheduling_priority;
}

}  // namespace

// Stacks are reserved in units of this size.
size_t MinStackBytes() { return size_t{64} << 10; }

absl::StatusOr<ThreadHandle> StartThread(
    size_t stack_size, const std::optional<SignalMask>& /*signal_mask*/,
    std::unique_ptr<ThreadMain> main) {
  KeepThisModuleLoaded();
  if (stack_size == 0) stack_size = kDefaultStackBytes;
  if (!std::in_range<unsigned>(stack_size)) {
    return ErrorFromErrno("start a thread", ENOMEM);
  }
  const uintptr_t thread =
      _beginthreadex(nullptr, static_cast<unsigned>(stack_size), RunAndDelete,
                     main.get(), STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (thread == 0) {
    return ErrorFromErrno("start a thread", errno != 0 ? errno : EAGAIN);
  }
  main.release();  // NOLINT(bugprone-unused-return-value): the thread owns it.
  return reinterpret_cast<HANDLE>(thread);  // NOLINT(performance-no-int-to-ptr)
}

void JoinThread(ThreadHandle thread) {
  WaitForSingleObject(thread, INFINITE);
  CloseHandle(thread);
}

void DetachThread(ThreadHandle thread) { CloseHandle(thread); }

bool IsThisThread(ThreadHandle thread) {
  return GetThreadId(thread) == GetCurrentThreadId();
}

void ReadScheduling(ThreadSpec& spec) {
  spec.niceness = 0;
  spec.scheduling_policy = 0;
  spec.scheduling_priority = GetThreadPriority(GetCurrentThread());
}

absl::Status ApplyScheduling(const ThreadSpec& spec, const ThreadSpec& now,
                             const std::string& name) {
  NameThisThread(name);
  absl::Status status;
  if (spec.scheduling_policy != now.scheduling_policy) {
    status = ErrorFromErrno("set a thread's scheduling class", ENOTSUP);
  }
  const int priority = PriorityFor(spec);
  if (priority != now.scheduling_priority &&
      !SetThreadPriority(GetCurrentThread(), priority)) {
    status.Update(ErrorFromErrno("set a thread's priority", EINVAL));
  }
  return status;
}

StackExtent ExtentOfThisStack() {
  ULONG_PTR lowest = 0;
  ULONG_PTR highest = 0;
  GetCurrentThreadStackLimits(&lowest, &highest);
  return {lowest, highest - lowest};
}

std::string DescribeErrno(int error) {
  // The C runtime has no text for this one.
  if (error == ENOTSUP) return "Not supported on Windows";
  return std::generic_category().message(error);
}

}  // namespace drover::internal
