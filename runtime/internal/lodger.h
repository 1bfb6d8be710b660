#ifndef DROVER_RUNTIME_INTERNAL_LODGER_H_
#define DROVER_RUNTIME_INTERNAL_LODGER_H_

#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/ref.h"

namespace drover::internal {

// An executor whose tasks wait for a task of another: a strand, for its turn.
// While it is listed, a helper that finds one of its tasks goes on to that one.
class Lodger {
 public:
  // The turn of `home`, if that is a lodger and has one. A future's home may be
  // dead, so it is looked up and never followed.
  static Ref<FutureCore> TurnOf(const ExecutorCore* home);

 protected:
  ~Lodger() = default;

  // The first must follow construction, and the second precede destruction.
  void List(const ExecutorCore* self);
  static void Unlist(const ExecutorCore* self);

 private:
  // The task, if there is one. Each is ready only after the next is in place.
  // Called under a lock.
  virtual Ref<FutureCore> turn() = 0;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_LODGER_H_
