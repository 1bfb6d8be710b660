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
  kOvertake,  // For a caller whose tasks borrow from it. The wait never fails.
};

// Returns once `done()`, having run what `root` waits for wherever that is
// queued on the calling worker's pool. `root` must become ready, or call
// NotifyChanged, whenever `done()` comes true, unless that is at `alarm`.
absl::Status WaitFor(FutureCore& root, absl::FunctionRef<bool()> done,
                     OnSerialOrder on_serial_order, Nanos alarm = kNever);

// The same until `future` is ready.
absl::Status WaitUntilReady(FutureCore& future, OnSerialOrder on_serial_order);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_DEPENDENCY_WAITER_H_
