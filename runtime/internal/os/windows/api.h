// The Windows API, for this folder's source files alone.

#ifndef DROVER_RUNTIME_INTERNAL_OS_WINDOWS_API_H_
#define DROVER_RUNTIME_INTERNAL_OS_WINDOWS_API_H_

#ifndef NOMINMAX
#define NOMINMAX
#endif
#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#include <windows.h>

#include <memory>

#if _WIN32_WINNT < 0x0602
#error "Drover needs WaitOnAddress: define _WIN32_WINNT as 0x0602 or later"
#endif

namespace drover::internal {

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using UniqueHandle = std::unique_ptr<void, HandleCloser>;

// A function of a library that is already loaded, or null if it has none.
template <class Function>
Function FindFunction(const wchar_t* library, const char* name) {
  // GCC warns of a cast between function types unless it goes through this
  // type.
  using Any = void (*)();
  return reinterpret_cast<Function>(
      reinterpret_cast<Any>(GetProcAddress(GetModuleHandleW(library), name)));
}

// Makes FreeLibrary leave alone the DLL that this code is in, if it is in one.
// A thread that runs the code, or has an exit hook in it, may outlast its user.
inline void KeepThisModuleLoaded() {
  [[maybe_unused]] static const BOOL pinned = [] {
    static constexpr wchar_t kInThisModule = 0;
    HMODULE self = nullptr;
    return GetModuleHandleExW(
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
        &kInThisModule, &self);
  }();
}

// Toolchains disagree on the name of the import library that has these, so they
// are looked up instead, and users need link nothing.
struct AddressWaits {
  static AddressWaits& Get() {
    constexpr const wchar_t* kLibrary = L"api-ms-win-core-synch-l1-2-0.dll";
    static AddressWaits functions = {
        FindFunction<decltype(wait)>(kLibrary, "WaitOnAddress"),
        FindFunction<decltype(wake_one)>(kLibrary, "WakeByAddressSingle"),
        FindFunction<decltype(wake_all)>(kLibrary, "WakeByAddressAll")};
    return functions;
  }

  decltype(&WaitOnAddress) wait;
  decltype(&WakeByAddressSingle) wake_one;
  decltype(&WakeByAddressAll) wake_all;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_WINDOWS_API_H_
