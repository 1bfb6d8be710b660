// An operating system thread that is set up as asked, and does not inherit its
// settings from whichever thread happened to start it.

#ifndef DROVER_RUNTIME_THREAD_H_
#define DROVER_RUNTIME_THREAD_H_

#include "drover/runtime/internal/base/standard.h"

#include <cfenv>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/os/platform.h"

namespace drover {

struct ThreadSpec {
  // A spec with the calling thread's affinity, niceness, scheduling class,
  // signal mask and floating-point environment, as they are now.
  static ThreadSpec LikeThisThread();

  // The thread is named "<prefix>-<number>". Linux keeps 15 bytes, so a long
  // prefix is shortened.
  std::string prefix = "drover";
  int number = 0;

  size_t stack_size = 0;           // In bytes; 0 for the default.
  std::vector<int> affinity = {};  // CPU numbers; empty for the starter's.
  int niceness = 0;

  // On Linux, a policy such as SCHED_FIFO and its priority. On macOS, a quality
  // of service and its relative priority. Windows has only the thread priority,
  // which a niceness other than zero overrides.
  int scheduling_policy = 0;
  int scheduling_priority = 0;

  // How late Linux may end a timed sleep, to batch wake-ups.
  int timer_slack_ns = 50'000;

  // The signals that the thread blocks, from its first instruction. If this is
  // empty, the thread blocks those that its starter does. It is a sigset_t,
  // except on Windows, which has no signal masks.
  std::optional<internal::SignalMask> signal_mask = {};

  // The rounding mode, flush-to-zero and the like. If this is empty, the thread
  // has its starter's.
  std::optional<std::fenv_t> floating_point = {};
};

// Every signal that can be blocked, except those that a fault, abort() or a
// profiler sends. This is meant for ThreadOptions::blocked_signals. There are
// none on Windows.
std::vector<int> AsynchronousSignals();

class Thread {
 public:
  // The argument says which part of the spec could not be applied, if any: a
  // process may lack the right to lower its niceness, say.
  using Body = absl::AnyInvocable<void(absl::Status) &&>;

  // Starts a thread that runs `body`.
  static absl::StatusOr<Thread> Start(ThreadSpec spec, Body body);

  Thread() = default;
  Thread(Thread&& other) noexcept
      : handle_(std::exchange(other.handle_, std::nullopt)) {}
  Thread& operator=(Thread&& other) noexcept;

  // Detaches the thread if it was not joined.
  ~Thread();

  // Waits for the thread to end. Does nothing if there is none, or if it is the
  // calling thread.
  void Join();

 private:
  explicit Thread(internal::ThreadHandle handle) : handle_(handle) {}

  std::optional<internal::ThreadHandle> handle_;
};

}  // namespace drover

#endif  // DROVER_RUNTIME_THREAD_H_
