#include "drover/runtime/internal/coroutine/coroutine_core.h"

#include <atomic>
#include <coroutine>
#include <cstdint>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/context_hooks.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/context.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/task.h"

namespace drover::internal {

// The task by which a coroutine that has no executor gets one. Unlike a
// resumption it meets the executor's policies, and so may never run.
class CoroutineCore::AdmissionTask final : public FutureCore {
 public:
  explicit AdmissionTask(CoroutineCore& coroutine) : coroutine_(coroutine) {}

  bool can_be_handed_back() const override { return false; }

  RunResult Run(ExecutorCore* host, bool counted) override {
    coroutine_.executor_ = host;
    coroutine_.counted_ = counted;
    coroutine_.RunInOwnContext();
    Settle({});
    if (coroutine_.frame_) {
      coroutine_.Register();
      return RunResult::kNotCounted;
    }
    return coroutine_.end_.status.ok() ? RunResult::kSucceeded
                                       : RunResult::kFailed;
  }

 private:
  CoroutineCore& coroutine_;
};

DROVER_NOINLINE void NoteStartedByCoroutine(FutureCore& future) {
  static_cast<CoroutineCore*>(this_thread.running->future())->AddHeld(future);
}

void CoroutineCore::AddHeld(FutureCore& future) {
  // A coroutine with no executor learns of hooks only from its tasks.
  held_.Add(future, /*note_hooks=*/executor_ == nullptr);
}

void CoroutineCore::ResumeAfter(Ref<FutureCore> input, bool must_succeed) {
  awaited_ = input.release();
  owns_input_ = true;
  must_succeed_ = must_succeed;
}

// A job that has metadata always suspends, since each of its runs is timed and
// captures the context.
bool CoroutineCore::ResumeOn(ExecutorCore& executor) {
  if (&executor == executor_ && job_.listed() && metadata() == nullptr &&
      this_thread.running->outer() == nullptr && !cancelled() &&
      executor.TrySkipYield()) {
    return false;
  }
  target_ = &executor;
  return true;
}

CoroutineCore::Sinks& CoroutineCore::sinks() {
  if (!sinks_) sinks_ = std::make_unique<Sinks>();
  return *sinks_;
}

void CoroutineCore::FinishWith(const absl::Status& status) {
  ending_ = true;
  end_ = {status};
  if (!status.ok()) {
    if (AnswersShutdown(executor_, status)) return;
    end_.sink = sinks_ && status == sinks_->last_error.status
                    ? sinks_->last_error.sink
                    : SinkFor(executor_, RunScope::CurrentMetadata());
  } else if (sinks_->passed_on) {
    end_.sink = std::move(sinks_->passed_on);
  } else if (sinks_->returned_inner_errors) {
    // The value may be of another type, so its sink may only report.
    end_.sink = ReportingOnly(std::move(sinks_->inner));
  }
}

void CoroutineCore::NoteError(Outcome& error) {
  if (!error.sink) return;
  if (executor_ != nullptr && !error.sink->has_executor()) {
    Attribute(error, executor_, RunScope::CurrentMetadata());
  }
  if (executor_ != nullptr && !error.sink->has_name()) return;
  sinks().last_error = error;
  // A shared future's sink reports only if no other reader has read the error.
  // The coroutine's own failure must not depend on that, so it takes the name.
  if (executor_ != nullptr && error.sink->takes_back()) {
    sinks_->last_error.sink =
        FromNamedStatus(ToNamedStatus(error), executor_, nullptr).sink;
  }
}

void CoroutineCore::NoteInnerErrors(Ref<ErrorSink> sink,
                                    std::vector<absl::Status> errors) {
  sinks().inner = std::move(sink);
  sinks_->inner_errors = std::move(errors);
  sinks_->returned_inner_errors = false;
}

void CoroutineCore::NoteReturned(const std::vector<absl::Status>& errors) {
  sinks_->returned_inner_errors = errors == sinks_->inner_errors;
}

bool CoroutineCore::ListDependencies(Dependencies& dependencies,
                                     uint64_t& /*cursor*/) {
  input_.AddTo(dependencies);
  return false;
}

void CoroutineCore::ListInputsToCancel(Inputs& inputs, CancelMode /*mode*/) {
  input_.AddTo(inputs);
  // A running frame may be halfway through starting a future, so the held
  // futures are listed only if it is waiting. Proceed sets "waiting" and then
  // checks for a cancellation, so either it or this call cancels them.
  if (word().Load().waiting()) held_.ListToCancel(inputs);
}

Description CoroutineCore::Describe() {
  const FutureWord::Snapshot state = word().Load();
  const char* const what = state.queued() ? "a thread, to go on from co_await"
                           : state.waiting()
                               ? "co_await"
                               : "nothing: it has gone on from co_await";
  const char* const file = file_.load(std::memory_order_relaxed);
  if (file == nullptr) return {"a running coroutine"};
  return {what, {file, line_.load(std::memory_order_relaxed)}};
}

// --- Running the frame ---

DROVER_FLATTEN void CoroutineCore::Launch(std::coroutine_handle<> frame) {
  frame_ = frame;
  executor_ = RunScope::CurrentExecutor();
  counted_ = !RunScope::InnermostIs(RunScope::Kind::kJob) &&
             !RunScope::InnermostIs(RunScope::Kind::kCoroutine);
  if (NestedCallIsDeferred()) [[unlikely]] {
    // It will start after its caller has left the stack, as if it had
    // suspended.
    SaveContext(RunScope::CurrentMetadata());
    NoteStarted(*this);
    Register();
    CallNested(&StartDeferred, *this);
  } else {
    CallNested(&Start, *this);
  }
  // The future that the ramp is about to return keeps this alive.
  if (!IsReady() && ramp_.Leave()) Wake();
}

inline void CoroutineCore::Start(FutureCore& future) {
  auto& self = static_cast<CoroutineCore&>(future);
  self.RunFrame(RunScope::CurrentMetadata());
  if (self.frame_) {
    NoteStarted(self);
    self.Register();
  } else if (self.TryEndAtOnce()) {
    return;
  }
  self.Proceed(SubmitMode::kExecute);
}

DROVER_NOINLINE void CoroutineCore::StartDeferred(FutureCore& future) {
  auto& self = static_cast<CoroutineCore&>(future);
  self.RunInOwnContext();
  self.Proceed(SubmitMode::kContinuation);
}

void CoroutineCore::ResumeInline(FutureCore& future) {
  auto& self = static_cast<CoroutineCore&>(future);
  if (this_thread.executor == nullptr) {
    self.RunInOwnContext();
  } else {
    this_thread.executor->RunUnqueued([&self] { self.RunInOwnContext(); });
  }
  self.Proceed(SubmitMode::kContinuation);
}

RunResult CoroutineCore::Run(ExecutorCore* /*host*/, bool /*counted*/) {
  RunInOwnContext();
  return RunResult::kNotCounted;
}

void CoroutineCore::RunAborted(const Outcome& reason) {
  if (phase_ == Phase::kRunning && !ending_ && !cancelled()) {
    Abort(reason);
  }
  RunInOwnContext();
}

// The queue's reference is not the last, since the producer's lasts until End.
void CoroutineCore::Complete() {
  if (frame_) {
    return Proceed(SubmitMode::kContinuation, /*references_to_drop=*/1);
  }
  DropRef();
  End();
}

void CoroutineCore::RunInOwnContext() {
  const bool cancelled = word().BeginResumption().cancelled();
  if (phase_ == Phase::kRunning && (cancelled || ending_)) return;

  if (metadata() == nullptr && this_thread.displaced == nullptr) {
    return RunFrame(nullptr);
  }
  bool ran = false;
  const auto run = [&] {
    ran = true;
    RunFrame(metadata());
    return absl::OkStatus();
  };
  // RunFrame saves the next context, so the present one is moved out.
  const Context context = metadata() != nullptr
                              ? Context{metadata()->context.hooks,
                                        std::move(metadata()->context.value)}
                              : Context();
  // The thread may be in the middle of a task that woke or awaited this one.
  absl::Status thrown = RunWithoutContext([&] { return context.Run(run); });
  if (thrown.ok()) return;

  Outcome error = {std::move(thrown), SinkFor(executor_, metadata())};
  if (!ran && phase_ == Phase::kRunning) return Abort(std::move(error));
  error.ReportUnread();
  if (!ran) RunFrame(metadata());
}

// `inherited` has the job's name and other options. It is the caller's until
// the coroutine has metadata of its own.
inline void CoroutineCore::RunFrame(const TaskMetadata* inherited) {
  const bool aborted = phase_ == Phase::kAborted;
  const RunScope scope(
      this, executor_, inherited,
      aborted ? RunScope::Kind::kCancelledFrame : RunScope::Kind::kCoroutine);
  if (phase_ == Phase::kRunning) {
    frame_.resume();
    if (!ending_) return SaveContext(inherited);
    phase_ = Phase::kEnded;
  }
  // If the frame has to stay for now, Wake brings the coroutine back here.
  if (ramp_.IsHeldByAnotherThread()) return SaveContext(inherited);
  ramp_.Destroy(std::exchange(frame_, nullptr));
}

DROVER_NOINLINE void CoroutineCore::SaveContext(const TaskMetadata* inherited) {
  const ExecutorCore* const next = target_ != nullptr ? target_ : executor_;
  const bool needed = next != nullptr && next->needs_metadata();
  if (!needed && inherited == nullptr && held_.hooks() == nullptr) return;

  if (metadata() == nullptr) {
    MetadataPtr own(new TaskMetadata);
    if (inherited != nullptr) own->InheritFrom(*inherited);
    set_metadata(std::move(own));
  }
  Context& context = metadata()->context;
  if (needed && next->hooks() != nullptr) {
    if (context.hooks != next->hooks()) context.hooks = next->hooks();
  } else if (context.hooks == nullptr) {
    context.hooks = held_.hooks();
  }
  if (context.hooks == nullptr) return;
  absl::Status thrown =
      CatchAsStatus([&] { context.value = context.hooks->capture(); });
  if (thrown.ok()) return;
  context.hooks = nullptr;
  Abort({std::move(thrown), SinkFor(executor_, metadata())});
}

// Lists the coroutine on its executor, the first time that it suspends there.
DROVER_NOINLINE void CoroutineCore::Register() {
  if (executor_ == nullptr) return;
  absl::Status status = job_.Register(*executor_, counted_);
  if (status.ok()) return;
  // The executor can no longer take a job, as in the child of a fork().
  Abort({std::move(status), SinkFor(executor_, metadata())});
  executor_ = nullptr;
}

// --- Between two runs of the frame ---

DROVER_NOINLINE void CoroutineCore::Proceed(SubmitMode mode,
                                            uint64_t references_to_drop) {
  if (!frame_) return End();
  FutureCore* const input = std::exchange(awaited_, nullptr);
  // Release is enough, since StartWaiting is the check for a cancellation.
  input_.Set(Ref<FutureCore>::Adopt(input), std::memory_order_release);
  const bool was_cancelled =
      word().StartWaiting(references_to_drop).cancelled();
  if (input != nullptr) {
    if (was_cancelled || ending_) {
      held_.CancelAll();
      input->Cancel(CancelMode::kWaitForInputs);
    }
    if (input->Listen(*this)) return;
    TakeInput(*input);
  }
  Continue(mode);
}

void CoroutineCore::TakeInput(FutureCore& input) {
  Ref<FutureCore> reference = input_.Take();
  if (!std::exchange(owns_input_, false)) std::ignore = reference.release();
  if (std::exchange(must_succeed_, false) && !input.status().ok()) {
    Abort(input.TakeOutcome());
  }
}

void CoroutineCore::OnReady(FutureCore& input) {
  if (!std::exchange(admitting_, false)) {
    TakeInput(input);
    return Continue(SubmitMode::kContinuation);
  }
  input_.Take();
  // An admission that succeeded has run the frame.
  if (input.status().ok()) return Proceed(SubmitMode::kContinuation);
  Abort(input.TakeOutcome());
  Continue(SubmitMode::kContinuation);
}

void CoroutineCore::Continue(SubmitMode mode) {
  ExecutorCore* const target = std::exchange(target_, nullptr);
  const bool yields = target != nullptr && target == executor_;
  if (target != nullptr && target != executor_ && !ending_ && !cancelled()) {
    if (executor_ == nullptr) return SeekAdmission(*target, mode);
    MoveTo(*target);
  }

  if (phase_ == Phase::kRunning && (ending_ || cancelled())) {
    phase_ = Phase::kAborting;
    held_.CancelAll();
  }
  while (phase_ == Phase::kAborting) {
    const Ref<FutureCore> ended = held_.WhenNextEnds();
    if (!ended) {
      phase_ = Phase::kAborted;
      break;
    }
    owns_input_ = true;
    if (ListenTo(ended, input_, *this)) return;
    TakeInput(*ended);
  }
  if (yields && phase_ == Phase::kRunning) return executor_->ResumeLast(*this);
  Wake();
}

void CoroutineCore::SeekAdmission(ExecutorCore& target, SubmitMode mode) {
  // Once this listens, another thread may end the coroutine, and with it the
  // awaiter that keeps `target` alive.
  const auto keep_alive = Ref<ExecutorCore>::Share(&target);
  const auto admission = Ref<FutureCore>::Adopt(new AdmissionTask(*this));
  admission->set_metadata(target.NewMetadata());
  Task task = TaskAccess::ForFuture(admission.get());
  admitting_ = true;
  if (!ListenTo(admission, input_, *this)) return OnReady(*admission);
  target.Submit(task, mode).IgnoreError();  // OnReady gets a refusal.
}

// The job is admitted already, so only a shutdown keeps it out of `target`.
void CoroutineCore::MoveTo(ExecutorCore& target) {
  Hold old(job_);
  absl::Status status = job_.Register(target, /*counted=*/true);
  if (status.ok()) {
    executor_ = &target;
    return old.CountCompleted(/*succeeded=*/true);
  }
  old.Restore(job_);
  Abort({std::move(status), SinkFor(executor_, metadata())});
}

// Records why the coroutine must end, for Continue to act on. A later reason is
// only reported.
void CoroutineCore::Abort(Outcome reason) {
  if (ending_) return reason.ReportUnread();
  Attribute(reason, executor_, metadata());
  ending_ = true;
  end_ = std::move(reason);
}

DROVER_NOINLINE void CoroutineCore::Wake() {
  if (phase_ != Phase::kRunning && ramp_.TryHandBack()) return;
  if (executor_ == nullptr) return CallNested(&ResumeInline, *this);
  executor_->Resume(*this);
}

// A quicker End, for a coroutine that has simply succeeded before its caller
// has got the future. Returns false if there is more to do.
inline bool CoroutineCore::TryEndAtOnce() {
  if (!end_.status.ok() || sinks_) return false;
  held_.Clear();
  return word().TryMarkReadyUnshared();
}

void CoroutineCore::End() {
  Hold hold(job_);
  held_.Clear();
  sinks_.reset();
  Outcome outcome = std::exchange(end_, {});
  if (cancelled()) {
    if (!absl::IsCancelled(outcome.status)) outcome.ReportUnread();
    DestroyValue(outcome.sink.get());
    outcome = {CancelledBeforeStart()};
  }
  hold.CountCompleted(outcome.status.ok());
  Settle(std::move(outcome));
  Publish();
}

}  // namespace drover::internal
