#ifndef DROVER_RUNTIME_INTERNAL_HELPER_H_
#define DROVER_RUNTIME_INTERNAL_HELPER_H_

#include "absl/status/status.h"
#include "drover/runtime/internal/ref.h"

namespace drover::internal {

class ExecutorCore;
class FutureCore;

// Future::Get on a worker. Returns once `future` is ready, having run whatever
// it was waiting for that was queued on the worker's own pool. Fails if the
// wait could never end.
absl::Status HelpUntilReady(FutureCore& future);

// An executor whose tasks wait for a task of another: a strand, for its turn.
// While it is listed, a helper that finds one of its tasks goes on to that one.
class Lodger {
 public:
  // The task, if there is one. Each is ready only after the next is in place.
  // Called under a lock.
  virtual Ref<FutureCore> turn() = 0;

 protected:
  ~Lodger() = default;

  // The first must follow construction, and the second precede destruction.
  void List(const ExecutorCore* self);
  void Unlist(const ExecutorCore* self);
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_HELPER_H_
