#include "drover/runtime/internal/future_core.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/envelope.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_word.h"
#include "drover/runtime/internal/helper.h"
#include "drover/runtime/internal/input_slot.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/thread_context.h"

namespace drover::internal {

// Without a message a Status allocates nothing, and timers are cancelled in
// millions.
absl::Status CancelledBeforeStart() { return absl::CancelledError(); }

absl::Status ExpiredError() {
  return absl::DeadlineExceededError(
      "the task had not started by its deadline");
}

bool FutureCore::EnvelopeExpired(const ExecutorCore* host) const {
  return envelope_->deadline != kNever &&
         envelope_->deadline <= (host != nullptr ? host->Clock() : Now());
}

absl::Status FutureCore::Await() {
  const WaitScope scope;
  if (this_thread.executor == nullptr && this_thread.running == nullptr) {
    WaitUntil(kNever);
    return absl::OkStatus();
  }
  // The commonest case by far, and one that needs no helper.
  if (const ExecutorCore* own = this_thread.Own(home());
      own && !own->serial()) {
    RunIfQueuedHere();
  }
  return IsReady() ? absl::OkStatus() : HelpUntilReady(*this);
}

ExecutorCore* FutureCore::OwnQueueOf(FutureWord::Snapshot seen) const {
  return seen.queued() && !seen.claimed() ? this_thread.Own(home()) : nullptr;
}

bool FutureCore::IsQueuedHere() const {
  return OwnQueueOf(word_.Load()) != nullptr;
}

void FutureCore::RunIfQueuedHere() {
  const FutureWord::Snapshot seen = word_.Load();
  if (ExecutorCore* own = OwnQueueOf(seen)) own->RunAwaited(*this, seen);
}

bool FutureCore::WaitUntil(Nanos deadline) {
  this_thread.StartDeferred();
  for (;;) {
    const FutureWord::Snapshot seen = word_.Load();
    if (seen.ready()) return true;
    if (!WaitForChange(seen, deadline)) return IsReady();
  }
}

bool FutureCore::WaitForChange(FutureWord::Snapshot seen, Nanos deadline) {
  if (deadline != kNever && Now() >= deadline) return false;
  // A task that has not started may be waiting for its worker's CPU to come out
  // of a deep sleep, and this one would then take as long again.
  const Nanos limit = Spinner::kLimit * (seen.queued() ? 3 : 1);
  return this_thread.spinner.SpinUntil([&] { return word_.Load() != seen; },
                                       limit) ||
         word_.Sleep(seen, deadline);
}

[[gnu::flatten]] bool FutureCore::Cancel(bool patient) {
  bool prevented = false;
  // A task that has returned a future is prevented if that one is.
  const FutureCore* deciding = this;
  Inputs inputs;
  size_t patient_from = patient ? 0 : SIZE_MAX;  // An index into `inputs`.
  for (Ref<FutureCore> input;; inputs.pop_back()) {
    FutureCore* const future = input ? input.get() : this;
    const size_t others = inputs.size();
    if (others < patient_from) patient_from = SIZE_MAX;
    const auto collect_pending = [&] {
      future->CollectInputs(inputs, Purpose::kCancel);
      const auto added = inputs.begin() + static_cast<std::ptrdiff_t>(others);
      return std::any_of(added, inputs.end(),
                         [](const auto& each) { return !each->IsReady(); });
    };
    const bool spare = others >= patient_from && collect_pending();
    const FutureWord::Snapshot before = future->word_.Cancel(/*claim=*/!spare);
    // Our own, as a callable's destructor may destroy the Future.
    auto reference = Ref<FutureCore>::Adopt(future);
    if (!before.ready() && !before.cancelled()) {
      if (!spare || before.claimed()) collect_pending();
      const bool waiting = inputs.size() > others;
      if (future == deciding) {
        prevented = !before.claimed() || future->periodic() ||
                    (waiting && future->resumable());
        deciding = !prevented && waiting ? inputs.back().get() : nullptr;
      }
      future->RequestStop();
      if (before.claimed()) {
        patient_from = std::min(patient_from, others);
      } else if (!spare) {
        reference.release()->Fail(CancelledBeforeStart());
      }
    } else {
      inputs.resize(others);
    }
    if (inputs.empty()) return prevented;
    input = std::move(inputs.back());
  }
}

bool FutureCore::Listen(Listener& listener) {
  listener_ = &listener;
  return !word_.MarkListened().ready();
}

bool FutureCore::ListenTo(const Ref<FutureCore>& input, InputSlot& slot,
                          Listener& listener) {
  slot.Set(input);
  if (word_.Stir().cancelled()) input->Cancel(/*patient=*/true);
  return input->Listen(listener);
}

void FutureCore::Abandon() {
  if (IsReady() || word_.MarkAbandoned().ready()) OnUnread();
}

void FutureCore::OnUnread() { TakeOutcome().ReportUnread(); }

Outcome FutureCore::TakeOutcome() {
  return {std::exchange(status_, {}), std::exchange(if_unread_, {}),
          std::move(reporter_)};
}

Outcome FutureCore::CallInScope(ExecutorCore* host) {
  const RunScope scope(this);
  const auto start = [&] {
    envelope_->started = true;
    return Call(host);
  };
  absl::Status status =
      envelope_ == nullptr ? Call(host) : envelope_->InContext(start);
  const bool asked_for =
      (absl::IsCancelled(status) && word_.Load().cancelled()) ||
      AnswersShutdown(host, status);
  if (status.ok() || asked_for) return {std::move(status)};
  return {std::move(status), IfUnread::kReport, Ref<ExecutorCore>::Share(host)};
}

bool FutureCore::Run(ExecutorCore* host) {
  Outcome outcome = CallInScope(host);
  const bool succeeded = outcome.status.ok();
  EndRun(std::move(outcome));
  return succeeded;
}

void FutureCore::Complete() {
  if (AfterRun()) Publish();
}

void FutureCore::Fail(absl::Status error, IfUnread if_unread,
                      ExecutorCore* host) {
  Settle({std::move(error), if_unread,
          Ref<ExecutorCore>::Share(if_unread == IfUnread::kReport ? host
                                                                  : nullptr)});
  Publish();
}

void FutureCore::Drop(absl::Status error, IfUnread if_unread,
                      ExecutorCore* host) {
  if (!word_.Claim()) return DropRef();
  Fail(std::move(error), if_unread, host);
}

void FutureCore::Settle(Outcome outcome) {
  if (!outcome.status.ok()) {
    status_ = std::move(outcome.status);
    if_unread_ = outcome.if_unread;
    reporter_ = std::move(outcome.reporter);
  }
  const RunScope scope(this);
  if (envelope_ != nullptr) envelope_->Close(status_);
  DestroyCallable();
  Detach();
}

void FutureCore::Publish() {
  if (this_thread.posting == this) {
    this_thread.posting = nullptr;  // The Publish below us on the stack will.
    return;
  }
  for (FutureCore* future = this; future != nullptr;) {
    const FutureWord::Snapshot before = future->word_.MarkReady();
    if (!before.has_listener() && !before.abandoned()) return;
    const auto ready = Ref<FutureCore>::Adopt(future);
    if (before.abandoned()) return ready->OnUnread();
    future = ready->listener_->OnReady(*ready);
  }
}

}  // namespace drover::internal
