// The system's side of runtime/thread.h.

#ifndef DROVER_RUNTIME_INTERNAL_OS_THREAD_H_
#define DROVER_RUNTIME_INTERNAL_OS_THREAD_H_

#include <cerrno>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/os/platform.h"
#include "drover/runtime/thread.h"

namespace drover::internal {

// The stack that glibc usually gives a thread on a 64-bit machine, and half of
// that where addresses are scarce. The defaults of musl (128 KiB), macOS and
// Windows are so much smaller that tasks written for Linux would overflow them.
inline constexpr size_t kDefaultStackBytes = sizeof(void*) << 20;

size_t MinStackBytes();

using ThreadMain = absl::AnyInvocable<void() &&>;

// A `stack_size` of zero is the default. The thread is born with at least the
// signals of `signal_mask` blocked.
absl::StatusOr<ThreadHandle> StartThread(
    size_t stack_size, const std::optional<SignalMask>& signal_mask,
    std::unique_ptr<ThreadMain> main);

// Either of these gives up the handle.
void JoinThread(ThreadHandle thread);
void DetachThread(ThreadHandle thread);

bool IsThisThread(ThreadHandle thread);

// Sets the niceness and the scheduling class of `spec` to the calling thread's.
void ReadScheduling(ThreadSpec& spec);

// Gives the calling thread `name` and the niceness, scheduling class and timer
// slack of `spec`. `now` is what the thread has so far. A call that may need a
// privilege is made only if it would change something.
absl::Status ApplyScheduling(const ThreadSpec& spec, const ThreadSpec& now,
                             const std::string& name);

// These get and set the calling thread's signal mask.
SignalMask GetSignalMask();
void SetSignalMask(const SignalMask& mask);

void AddSignal(SignalMask& mask, int signal);

// Returns why a thread must not block `signal`, as a phrase such as "is not a
// signal that a program may use", or null if it may.
const char* WhyNotBlockable(int signal);

// The text of an errno value, not translated for the global locale.
std::string DescribeErrno(int error);

// Returns the error "cannot <action>: <DescribeErrno(error)>", or OK if `error`
// is zero.
inline absl::Status ErrorFromErrno(const char* action, int error) {
  if (error == 0) return absl::OkStatus();
  return {error == EAGAIN || error == ENOMEM
              ? absl::StatusCode::kResourceExhausted
              : absl::ErrnoToStatusCode(error),
          absl::StrCat("cannot ", action, ": ", DescribeErrno(error))};
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_THREAD_H_
