// Wine does not report which threads are asleep. So the test program steps in
// before WaitOnAddress, and keeps count as it passes each call on.

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/os/windows/api.h"
#include "tests/support/threads.h"

namespace drover::testing {
namespace {

// Returns how often the thread has entered or left WaitOnAddress, after adding
// `more`. The count is odd while the thread is asleep.
int64_t CountCrossings(int thread_id, int64_t more = 0) {
  static auto* const mutex = new std::mutex;
  static auto* const crossings = new std::map<int, int64_t>;
  const std::lock_guard lock(*mutex);
  return (*crossings)[thread_id] += more;
}

BOOL WINAPI CountAndWait(volatile void* address, void* expected, SIZE_T size,
                         DWORD millis);

const auto real_wait =
    std::exchange(internal::AddressWaits::Get().wait, CountAndWait);

BOOL WINAPI CountAndWait(volatile void* address, void* expected, SIZE_T size,
                         DWORD millis) {
  CountCrossings(internal::ThisThreadId(), 1);
  const BOOL woken = real_wait(address, expected, size, millis);
  CountCrossings(internal::ThisThreadId(), 1);
  return woken;
}

}  // namespace

std::string NameOfThisThread() {
  PWSTR wide = nullptr;
  internal::FindFunction<HRESULT(WINAPI*)(HANDLE, PWSTR*)>(
      L"kernel32.dll", "GetThreadDescription")(GetCurrentThread(), &wide);
  std::array<char, 256> name = {};
  WideCharToMultiByte(CP_UTF8, 0, wide, -1, name.data(), name.size(), nullptr,
                      nullptr);
  LocalFree(wide);
  return name.data();
}

bool IsAsleep(int thread_id) { return CountCrossings(thread_id) % 2 == 1; }

int64_t CountSleeps(int thread_id) {
  return (CountCrossings(thread_id) + 1) / 2;
}

}  // namespace drover::testing
