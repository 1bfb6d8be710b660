#include "drover/runtime/internal/future_core.h"

#include <atomic>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/continuation.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_word.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/thread_context.h"

namespace drover::internal {

// Without a message a Status allocates nothing, and timers are cancelled in
// millions.
absl::Status CancelledBeforeStart() { return absl::CancelledError(); }

absl::Status FutureCore::Await() {
  if (this_thread.executor != nullptr || this_thread.running != nullptr) {
    return AwaitAsRunner();
  }
  WaitUntil(kNever);
  return absl::OkStatus();
}

// Walks back along the chain to the first future that is not ready, sees that
// one through, and works forward again.
absl::Status FutureCore::AwaitAsRunner() {
  ExecutorCore* const executor = this_thread.executor;
  std::vector<Ref<FutureCore>> inputs;
  while (!IsReady()) {
    FutureCore& next = inputs.empty() ? *this : *inputs.back();
    const FutureWord::Snapshot seen = next.word_.Load();
    if (seen.ready()) {
      if (!inputs.empty()) inputs.pop_back();
      continue;
    }
    if (RunScope::Contains(&next)) {
      return absl::FailedPreconditionError(
          "Get() would wait for the task that is calling it");
    }
    if (Ref<FutureCore> input = next.input(); input && !input->IsReady()) {
      inputs.push_back(std::move(input));
      continue;
    }
    Nanos retry = kNever;
    if (executor != nullptr && !seen.claimed() &&
        next.home_.load(std::memory_order_relaxed) == executor) {
      if (executor->serial()) {
        return absl::FailedPreconditionError(
            "Get() would wait for a later task of the same single-thread "
            "executor; use Then() instead");
      }
      retry = executor->RunAwaited(next, seen);
    }
    // Cancelling this future makes it ready and then changes every input, so
    // one that is cancelled after this check ends the wait below.
    if (!IsReady()) next.WaitForChange(seen, retry);
  }
  return absl::OkStatus();
}

bool FutureCore::IsQueuedHere(FutureWord::Snapshot seen) const {
  return seen.queued() && !seen.claimed() &&
         home_.load(std::memory_order_relaxed) == this_thread.executor;
}

void FutureCore::RunIfQueuedHere() {
  const FutureWord::Snapshot seen = word_.Load();
  if (IsQueuedHere(seen)) this_thread.executor->RunAwaited(*this, seen);
}

bool FutureCore::WaitUntil(Nanos deadline) {
  for (;;) {
    const FutureWord::Snapshot seen = word_.Load();
    if (seen.ready()) return true;
    if (!WaitForChange(seen, deadline)) return IsReady();
  }
}

bool FutureCore::WaitForChange(FutureWord::Snapshot seen, Nanos deadline) {
  if (word_.Load() != seen) return true;
  if (deadline != kNever && Now() >= deadline) return false;
  return this_thread.spinner.SpinUntil([&] { return word_.Load() != seen; }) ||
         word_.Sleep(seen, deadline);
}

bool FutureCore::Cancel() {
  bool prevented = false;
  // A loop, so that a chain of any length takes constant stack. The reference
  // is our own because a callable's destructor may destroy the Future.
  for (auto future = Ref<FutureCore>::Share(this); future;) {
    const FutureWord::Snapshot before = future->word_.Cancel();
    if (before.ready() || before.cancelled()) break;
    if (future.get() == this) prevented = !before.claimed() || periodic();
    if (before.claimed()) {
      future->RequestStop();
      break;
    }
    future->status_ = CancelledBeforeStart();
    Ref<FutureCore> input = future->Dismantle();
    future.release()->Publish();
    future = std::move(input);
  }
  return prevented;
}

void FutureCore::Abandon() {
  if (IsReady() || word_.MarkAbandoned().ready()) OnUnread();
}

bool FutureCore::Run(ExecutorCore* host) {
  absl::Status status = [&] {
    const RunScope scope(this);
    return Call(host);
  }();
  const bool succeeded = status.ok();
  if (!succeeded) {
    const bool asked_for = AnswersStop(status, host);
    SetError(std::move(status),
             asked_for ? IfUnread::kIgnore : IfUnread::kReport, host);
  }
  Dismantle();
  return succeeded;
}

void FutureCore::Fail(absl::Status error, IfUnread if_unread,
                      ExecutorCore* host) {
  SetError(std::move(error), if_unread, host);
  Dismantle();
  Publish();
}

void FutureCore::Drop(absl::Status error, IfUnread if_unread,
                      ExecutorCore* host) {
  if (!word_.Claim()) return DropRef();
  Fail(std::move(error), if_unread, host);
}

bool FutureCore::AnswersStop(const absl::Status& error,
                             const ExecutorCore* host) const {
  return (absl::IsCancelled(error) && word_.Load().cancelled()) ||
         AnswersShutdown(host, error);
}

void FutureCore::SetError(absl::Status error, IfUnread if_unread,
                          ExecutorCore* host) {
  status_ = std::move(error);
  if_unread_ = if_unread;
  if (if_unread == IfUnread::kReport)
    reporter_ = Ref<ExecutorCore>::Share(host);
}

Ref<FutureCore> FutureCore::Dismantle() {
  const RunScope scope(this);
  DestroyCallable();
  return Detach();
}

void FutureCore::Publish() {
  if (this_thread.posting == this) {
    this_thread.posting = nullptr;  // The Publish below us on the stack will.
    return;
  }
  for (FutureCore* future = this; future != nullptr;) {
    const FutureWord::Snapshot before = future->word_.MarkReady();
    if (!before.has_continuation() && !before.abandoned()) return;
    const auto ready = Ref<FutureCore>::Adopt(future);
    if (before.abandoned()) return ready->OnUnread();
    future = ready->continuation_->Advance(*ready, Entry::kContinuation);
  }
}

void FutureCore::OnUnread() {
  if (if_unread_ == IfUnread::kReport) ReportError(reporter_.get(), status_);
}

}  // namespace drover::internal
