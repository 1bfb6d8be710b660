#include "drover/runtime/internal/future/continuation.h"

#include <atomic>
#include <utility>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/task.h"

namespace drover::internal {

Continuation::Continuation(ExecutorCore* executor, TaskOptions* options)
    : executor_(Ref<ExecutorCore>::Share(executor)),
      later_mode_(this_thread.executor == executor->root()
                      ? SubmitMode::kOwnContinuation
                      : SubmitMode::kContinuation) {
  set_metadata(options != nullptr
                   ? executor->NewMetadataForLater(std::move(*options))
                   : executor->NewMetadata());
  if (metadata() != nullptr) {
    metadata()->continues = metadata()->accepted = true;
  }
  word().InitWaiting();
}

void Continuation::Follow(Ref<FutureCore> input) {
  // No canceller can empty the slot, since no other thread knows of this
  // future.
  FutureCore& awaited = *(input_ = input.get());
  predecessor_.Set(std::move(input), std::memory_order_release);
  if (awaited.IsReady() || !awaited.Listen(*this)) {
    Advance(awaited, SubmitMode::kExecute);
  }
}

void* Continuation::argument() {
  // The task receives any errors inside the value, so they must not be reported
  // as unread.
  input_->TakeOutcome();
  return input_->value();
}

// Called once `input` is ready. Submits the task, or settles this future
// without running it. Consumes the producer's reference.
void Continuation::Advance(FutureCore& input, SubmitMode mode) {
  const Ref<ExecutorCore> executor = std::move(executor_);
  PrefetchListener();
  const bool handles = Handles(input);
  const FutureWord::Snapshot before = word().StopWaiting(/*claim=*/!handles);
  if (before.claimed()) {
    input.DiscardResult();
    DropRef();
  } else if (before.cancelled()) {
    Fail({CancelledBeforeStart()});
  } else if (!handles) {
    Settle(PassOn(input));
    Publish();
  } else {
    if (metadata() != nullptr) metadata()->StartTimeout(*executor);
    Task task = TaskAccess::ForFuture(this);
    // If the executor refuses the task, the error goes to this future.
    executor->Submit(task, mode).IgnoreError();
  }
}

void Continuation::Unlink() {
  const Ref<FutureCore> input = predecessor_.Take();
  if (!word().Load().waiting()) input->DiscardResult();
}

}  // namespace drover::internal
