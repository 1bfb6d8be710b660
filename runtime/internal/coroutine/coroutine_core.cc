#include "drover/runtime/internal/coroutine/coroutine_core.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

// This is here so that MakeDriver can inline it.
CoroutineDriver::CoroutineDriver(CoroutineCore& core, ExecutorCore* executor)
    : core_(core), executor_(executor), job_(core) {}

DROVER_NOINLINE DROVER_FLATTEN void NoteStartedByCoroutine(FutureCore& future,
                                                           Sharing sharing) {
  CoroutineCore::Running().AddHeld(future, sharing);
}

void CoroutineCore::AddHeld(FutureCore& future, Sharing sharing) {
  FutureWord& added = future.word();
  sharing == Sharing::kNotYet ? added.MarkNewOwned() : added.MarkOwned();
  auto reference = Ref<FutureCore>::Adopt(&future);
  // A coroutine with no executor learns of hooks only from its tasks.
  const TaskMetadata* const source_of_hooks =
      RunScope::CurrentExecutor() == nullptr ? future.metadata() : nullptr;
  if (runner_ == &this_thread) [[likely]] {
    return driver().held().Add(std::move(reference), source_of_hooks);
  }
  pending_.Add(std::move(reference), source_of_hooks);
}

// The innermost scope is the coroutine's own, or else that of its caller.
DROVER_NOINLINE DROVER_FLATTEN void CoroutineCore::MakeDriver() {
  std::construct_at(&driver_, *this, RunScope::CurrentExecutor());
  // Release: pairs with the acquire in PeekDriver.
  has_driver_.store(true, std::memory_order_release);
}

void CoroutineCore::DestroyDriver() { std::destroy_at(&driver_); }

CoroutineDriver* CoroutineCore::PeekDriver() {
  return has_driver_.load(std::memory_order_acquire) ? &driver_ : nullptr;
}

bool CoroutineCore::ListDependencies(Dependencies& dependencies,
                                     uint64_t& /*cursor*/) {
  if (CoroutineDriver* const driver = PeekDriver()) {
    driver->ListDependencies(dependencies);
  }
  return false;
}

void CoroutineCore::ListInputsToCancel(Inputs& inputs, CancelMode /*mode*/) {
  if (CoroutineDriver* const driver = PeekDriver()) {
    driver->ListInputsToCancel(inputs);
  }
}

Description CoroutineCore::Describe() {
  const CoroutineDriver* const driver = PeekDriver();
  const SourceLine where = driver ? driver->last_suspension() : SourceLine();
  if (where.file == nullptr) return {"a running coroutine"};
  const FutureWord::Snapshot state = word().Load();
  const char* const what = state.queued() ? "a thread, to go on from co_await"
                           : state.waiting()
                               ? "co_await"
                               : "nothing: it has gone on from co_await";
  return {what, where};
}

RunResult CoroutineCore::Run(ExecutorCore* /*host*/, bool /*counted*/) {
  driver_.RunInOwnContext();
  return RunResult::kNotCounted;
}

void CoroutineCore::RunAborted(const Outcome& reason) {
  driver_.RunAborted(reason);
}

void CoroutineCore::Complete() { driver_.Complete(); }

}  // namespace drover::internal
