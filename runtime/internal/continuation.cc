#include "drover/runtime/internal/continuation.h"

#include <atomic>
#include <utility>

#include "drover/runtime/internal/backoff.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/thread_context.h"
#include "drover/runtime/task.h"

namespace drover::internal {

void Continuation::Follow(const Ref<FutureCore>& input) {
  input->AddRef();
  // Relaxed: published by MarkContinued.
  input_.store(input.get(), std::memory_order_relaxed);
  input->continuation_ = this;
  if (!input->word_.MarkContinued().ready()) return;
  if (FutureCore* settled = Advance(*input, Entry::kExecute)) {
    settled->Publish();
  }
}

FutureCore* Continuation::Advance(FutureCore& input, Entry entry) {
  const Ref<ExecutorCore> executor = std::move(executor_);
  const bool failed = !input.status_.ok();
  if (failed ? !word_.Claim() : word_.Load().claimed()) {  // Cancelled.
    input.OnUnread();
    DropRef();
    return nullptr;
  }
  if (failed) {
    SetError(std::move(input.status_), input.if_unread_, input.reporter_.get());
    Dismantle();
    return this;
  }

  // The executor may refuse the task or run it on this thread. Publish then
  // finds it in `posting` and leaves the rest to our caller.
  const auto keep_address = Ref<FutureCore>::Share(this);
  FutureCore* const outer = std::exchange(this_thread.posting, this);
  Task task = TaskAccess::ForFuture(this);
  executor->Submit(task, entry).IgnoreError();  // The future has it.
  return std::exchange(this_thread.posting, outer) == nullptr ? this : nullptr;
}

Ref<FutureCore> Continuation::input() {
  auto input = Ref<FutureCore>::Share(LockInput());
  // Release: pairs with the acquire in LockInput.
  input_.store(input.get(), std::memory_order_release);
  return input;
}

Ref<FutureCore> Continuation::Detach() {
  auto input = Ref<FutureCore>::Adopt(LockInput());
  input_.store(nullptr, std::memory_order_release);
  return input;
}

FutureCore* Continuation::LockInput() {
  for (Backoff backoff;; backoff.Wait()) {
    FutureCore* const input = input_.exchange(this, std::memory_order_acquire);
    if (input != this) return input;
  }
}

}  // namespace drover::internal
