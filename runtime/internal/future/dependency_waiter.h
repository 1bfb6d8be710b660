// The one way to wait for a future, which Get and every other blocking call
// use. docs/waiting.md says what users may rely on.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_DEPENDENCY_WAITER_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_DEPENDENCY_WAITER_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/os/clock.h"

namespace drover::internal {

class FutureCore;

// What to do about a task that cannot start until the caller has returned,
// because it is behind the caller on a serial executor.
enum class OnSerialOrder : uint8_t {
  kFail,
  // Runs the task out of order, so that the wait never fails. This is for a
  // caller that cannot return early because its tasks use its locals.
  kOvertake,
};

// Waits until `done()` is true. Meanwhile, if the caller is a worker, it runs
// the tasks that `root` depends on and that are queued on its pool.
//
// Whenever `done()` becomes true, `root` must become ready or call
// NotifyChanged, or the waiter would sleep on. The exception is a change at the
// time `alarm`, when the waiter wakes by itself.
absl::Status WaitFor(FutureCore& root, absl::FunctionRef<bool()> done,
                     OnSerialOrder on_serial_order, Nanos alarm = kNever);

// Like WaitFor, but waits until `future` is ready.
absl::Status WaitUntilReady(FutureCore& future, OnSerialOrder on_serial_order);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_DEPENDENCY_WAITER_H_
