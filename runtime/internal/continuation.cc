#include "drover/runtime/internal/continuation.h"

#include <utility>

#include "drover/runtime/internal/envelope.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/task_access.h"
#include "drover/runtime/internal/thread_context.h"
#include "drover/runtime/task.h"

namespace drover::internal {

void Continuation::Follow(const Ref<FutureCore>& input) {
  input_.Set(input);
  if (input->Listen(*this)) return;
  if (FutureCore* settled = Advance(*input, Entry::kExecute))
    settled->Publish();
}

// Uses up the producer's reference, or returns it as OnReady does.
FutureCore* Continuation::Advance(FutureCore& input, Entry entry) {
  const Ref<ExecutorCore> executor = std::move(executor_);
  if (word().Load().cancelled() || !Handles(input)) {
    const bool claimed = word().Claim();
    if (claimed && !Handles(input)) {
      Settle(PassOn(input));
      return this;
    }
    input.OnUnread();
    if (claimed) {  // It was cancelled patiently.
      Settle({CancelledBeforeStart()});
      return this;
    }
    DropRef();
    return nullptr;
  }
  if (met_.exchange(true)) input.OnUnread();

  // The executor may refuse the task or run it on this thread. Publish then
  // finds it in `posting` and leaves the rest to our caller.
  const auto keep_address = Ref<FutureCore>::Share(this);
  FutureCore* const outer = std::exchange(this_thread.posting, this);

  if (envelope() != nullptr) envelope()->continues = true;
  Task task = TaskAccess::ForFuture(this);
  executor->Submit(task, entry).IgnoreError();  // The future has it.
  return std::exchange(this_thread.posting, outer) == nullptr ? this : nullptr;
}

void Continuation::Detach() {
  const Ref<FutureCore> input = input_.Take();
  // The error that a recovery was for is unread if the recovery never ran.
  if (met_.exchange(true) && !input->status().ok()) input->OnUnread();
}

}  // namespace drover::internal
