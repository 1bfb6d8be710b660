#ifndef DROVER_RUNTIME_INTERNAL_CONTINUATION_H_
#define DROVER_RUNTIME_INTERNAL_CONTINUATION_H_

#include <utility>

#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/sync.h"

namespace drover::internal {

// A future whose task is submitted when another future, its input, succeeds.
class Continuation : public FutureCore {
 public:
  // Becomes the reader of `input`, which gets the producer's reference to this.
  void Follow(const Ref<FutureCore>& input);

 protected:
  explicit Continuation(Ref<ExecutorCore> executor)
      : executor_(std::move(executor)) {}

  // The input's value. Only for the running task.
  void* argument() { return input()->value(); }

  Ref<FutureCore> input() final;
  Ref<FutureCore> Detach() final;

 private:
  friend class FutureCore;

  // Acts on `input` being ready, using up the producer's reference. If that
  // settles this future too, returns it for the caller to publish, so that a
  // chain of any length takes constant stack.
  FutureCore* Advance(FutureCore& input, Entry entry);

  FutureCore* LockInput();

  Ref<ExecutorCore> executor_;
  // Owns a reference. A waiter that walks the chain races with the task, which
  // lets go of it, so it points at `this` while either is using it.
  Atomic<FutureCore*> input_{nullptr};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_CONTINUATION_H_
