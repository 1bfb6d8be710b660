#include "drover/runtime/internal/future/future_core.h"

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/dependency_waiter.h"
#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/future/watchers.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/internal/task/wait_graph.h"

namespace drover::internal {

// The error has no message, since a Status without one allocates nothing, and a
// program may cancel millions of tasks.
absl::Status CancelledBeforeStart() { return absl::CancelledError(); }

absl::Status ExpiredError() {
  return absl::DeadlineExceededError(
      "the task had not started by its deadline");
}

bool FutureCore::PastDeadline(const ExecutorCore* host) const {
  const Nanos deadline = metadata()->deadline;
  return deadline != kNever &&
         deadline <= (host != nullptr ? host->Clock() : Now());
}

absl::Status FutureCore::Await() {
  // The caller has taken the future over, so the coroutine that made it no
  // longer holds it (see HeldFutures).
  word_.Disown();
  return WaitUntilReady(*this, OnSerialOrder::kFail);
}

bool FutureCore::WaitUntil(Nanos deadline) {
  const FreshNesting nesting;
  const FutureWord::Snapshot seen = word_.Load();
  if (seen.ready()) return true;
  if (deadline != kNever && Now() >= deadline) return false;
  // Spin for longer if the task has not started, since its worker's CPU may be
  // coming out of a deep sleep. If this thread slept too, its own wake-up would
  // add the same delay again.
  const Nanos limit = Spinner::kLimit * (seen.queued() ? 3 : 1);
  if (this_thread.spinner.SpinUntil([&] { return IsReady(); }, limit)) {
    return true;
  }
  const OpaqueWait wait;
  return SleepUntilReady(word_, deadline) || IsReady();
}

bool FutureCore::ListenTo(Ref<FutureCore> input, InputSlot& slot,
                          Listener& listener) {
  FutureCore& awaited = *input;
  // A canceller or a watcher sets its flag and then reads the slot. So either
  // it finds the input, or the loads below find its flag.
  slot.Set(std::move(input));
  word_.NotifyChanged();
  if (word_.Load().cancelled()) awaited.Cancel(CancelMode::kWaitForInputs);
  return awaited.Listen(listener, ListenerRef::kKept);
}

void FutureCore::ReleaseReader() {
  if (!read()) [[unlikely]] {
    Abandon();
  }
  DropRef();
}

void FutureCore::DiscardResult() {
  if (!outcome_.sink) return DestroyValue(nullptr);
  const Outcome outcome = TakeOutcome();
  outcome.ReportUnread();
  DestroyValue(outcome.sink.get());
}

Description FutureCore::Describe() {
  if (is_promise()) return {"a Promise"};
  const FutureWord::Snapshot state = word_.Load();
  if (state.queued()) return {"a queued task"};
  if (state.claimed()) return {"a running task"};
  return {state.waiting() ? "a continuation" : "a task that has not started"};
}

Outcome FutureCore::CallInScope(ExecutorCore* host, RunScope::Kind kind) {
  TaskMetadata* const options = metadata();
  const RunScope scope(this, host, options, kind);
  const auto start = [&] {
    options->started = true;
    return Call(host);
  };
  absl::Status status =
      options == nullptr ? Call(host) : options->context.Run(start);
  return status.ok() ? Outcome() : FailureOfRun(std::move(status), host);
}

DROVER_NOINLINE Outcome FutureCore::FailureOfRun(absl::Status error,
                                                 ExecutorCore* host) {
  const bool asked_for =
      (absl::IsCancelled(error) && word_.Load().cancelled()) ||
      AnswersShutdown(host, error);
  return {std::move(error),
          asked_for ? Ref<ErrorSink>() : SinkFor(host, metadata())};
}

DROVER_FLATTEN RunResult FutureCore::Run(ExecutorCore* host, bool /*counted*/) {
  Outcome outcome = CallInScope(host, RunScope::Kind::kTask);
  const bool succeeded = outcome.status.ok();
  EndRun(std::move(outcome));
  return succeeded ? RunResult::kSucceeded : RunResult::kFailed;
}

void FutureCore::Complete() {
  if (AfterRun()) Publish();
}

void FutureCore::Fail(Outcome error) {
  Settle(std::move(error));
  Publish();
}

void FutureCore::Drop(Outcome error) {
  if (!word_.Claim()) return DropRef();
  Fail(std::move(error));
}

void FutureCore::Settle(Outcome&& outcome) {
  if (!outcome.status.ok()) outcome_.status = std::move(outcome.status);
  if (outcome.sink) outcome_.sink = std::move(outcome.sink);
  const RunScope scope(this, RunScope::CurrentExecutor());
  if (TaskMetadata* const options = metadata()) options->Close(status());
  DestroyCallable();
  Unlink();
}

void FutureCore::Publish() {
  const FutureWord::Snapshot before = word_.MarkReady();
  if (before.has_listener() || before.abandoned()) {
    CallNested(before.KeptAfterReady() ? &NotifyReader : &CallListener, *this);
  } else if (before.watched()) {
    DropRef();
  }
}

void FutureCore::NotifyReader(FutureCore& future) {
  const auto from_publish = Ref<FutureCore>::Adopt(&future);
  this_thread.completing = nullptr;  // That reference may be the last.
  future.word_.Load().abandoned() ? future.DiscardResult()
                                  : CallListener(future);
}

void FutureCore::CallListener(FutureCore& future) {
  static_cast<Listener*>(future.reader_)->OnReady(future);
}

}  // namespace drover::internal
