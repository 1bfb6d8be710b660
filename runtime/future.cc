#include "drover/runtime/future.h"

#include "absl/status/status.h"

namespace drover::internal {

absl::Status NoResultError(bool read) {
  return absl::FailedPreconditionError(
      read ? "this future was already read: Get() moves the result out"
           : "this future has no task: it was moved from or never had one");
}

}  // namespace drover::internal
