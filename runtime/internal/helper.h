#ifndef DROVER_RUNTIME_INTERNAL_HELPER_H_
#define DROVER_RUNTIME_INTERNAL_HELPER_H_

#include "absl/status/status.h"

namespace drover::internal {

class FutureCore;

// Future::Get on a worker. Returns once `future` is ready, having run whatever
// it was waiting for that was queued on the worker's own pool. Fails if the
// wait could never end.
absl::Status HelpUntilReady(FutureCore& future);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_HELPER_H_
