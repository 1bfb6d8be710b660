#include "drover/runtime/internal/coroutine/coroutine_driver.h"

#include <atomic>
#include <coroutine>
#include <cstdint>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/coroutine/coroutine_core.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/task/context.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/task.h"

namespace drover::internal {

// The task by which a coroutine that has no executor gets one. Unlike a
// resumption it meets the executor's policies, and so may never run.
class CoroutineDriver::AdmissionTask final : public FutureCore {
 public:
  explicit AdmissionTask(CoroutineDriver& coroutine) : coroutine_(coroutine) {}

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
    return coroutine_.core_.status().ok() ? RunResult::kSucceeded
                                          : RunResult::kFailed;
  }

 private:
  CoroutineDriver& coroutine_;
};

inline CoroutineDriver& CoroutineDriver::Of(FutureCore& coroutine) {
  return static_cast<CoroutineCore&>(coroutine).driver_;
}

inline bool CoroutineDriver::cancelled() const { return core_.cancelled(); }

inline TaskMetadata* CoroutineDriver::metadata() const {
  return core_.metadata();
}

void CoroutineDriver::ResumeAfter(Ref<FutureCore> input, bool must_succeed) {
  awaited_ = input.release();
  owns_input_ = true;
  must_succeed_ = must_succeed;
}

// A job that has metadata always suspends, since each of its runs is timed and
// captures the context.
bool CoroutineDriver::ResumeOn(ExecutorCore& executor) {
  if (&executor == executor_ && job_.listed() && metadata() == nullptr &&
      this_thread.running->outer() == nullptr && !cancelled() &&
      executor.TrySkipYield()) {
    return false;
  }
  target_ = &executor;
  return true;
}

CoroutineDriver::Sinks& CoroutineDriver::sinks() {
  if (!sinks_) sinks_ = std::make_unique<Sinks>();
  return *sinks_;
}

void CoroutineDriver::SetError(absl::Status error) {
  core_.outcome().status = std::move(error);
}

void CoroutineDriver::Finish() {
  ending_ = true;
  const absl::Status& status = core_.status();
  if (status.ok() && !sinks_) return;
  if (!status.ok()) {
    if (AnswersShutdown(executor_, status)) return;
    core_.outcome().sink =
        sinks_ && status == sinks_->last_error.status
            ? sinks_->last_error.sink
            : SinkFor(executor_, RunScope::CurrentMetadata());
  } else if (sinks_->passed_on) {
    core_.outcome().sink = std::move(sinks_->passed_on);
  } else if (sinks_->returned_inner_errors) {
    // The value may be of another type, so its sink may only report.
    core_.outcome().sink = ReportingOnly(std::move(sinks_->inner));
  }
}

void CoroutineDriver::NoteError(Outcome& error) {
  if (executor_ != nullptr && error.sink && !error.sink->has_executor()) {
    Attribute(error, executor_, RunScope::CurrentMetadata());
  }
  if (!error.sink) return;
  if (executor_ != nullptr && !error.sink->has_name()) return;
  sinks().last_error = error;
  // A shared future's sink reports only if no other reader has read the error.
  // The coroutine's own failure must not depend on that, so it takes the name.
  if (executor_ != nullptr && error.sink->takes_back()) {
    sinks_->last_error.sink =
        FromNamedStatus(ToNamedStatus(error), executor_, nullptr).sink;
  }
}

void CoroutineDriver::NoteInnerErrors(Ref<ErrorSink> sink,
                                      std::vector<absl::Status> errors) {
  sinks().inner = std::move(sink);
  sinks_->inner_errors = std::move(errors);
  sinks_->returned_inner_errors = false;
}

void CoroutineDriver::NoteReturned(const std::vector<absl::Status>& errors) {
  sinks_->returned_inner_errors = errors == sinks_->inner_errors;
}

void CoroutineDriver::ListDependencies(FutureCore::Dependencies& dependencies) {
  input_.AddTo(dependencies);
}

void CoroutineDriver::ListInputsToCancel(FutureCore::Inputs& inputs) {
  input_.AddTo(inputs);
  // A running frame may be halfway through starting a future, so the held
  // futures are listed only if it is waiting. Proceed sets "waiting" and then
  // checks for a cancellation, so either it or this call cancels them.
  if (core_.word().Load().waiting()) held_.ListToCancel(inputs);
}

// --- Running the frame ---

void CoroutineDriver::OnFirstSuspension(std::coroutine_handle<> frame,
                                        bool optimized) {
  frame_ = frame;
  ramp_.Engage(frame, core_.first_awaiter_, optimized);
  AfterBody(core_.ramp_scope_.metadata());
  std::destroy_at(&core_.ramp_scope_);
  core_.calling_job_ = nullptr;
  AfterFirstRun();
  --this_thread.nesting;
  FinishLaunch();
}

void CoroutineDriver::LaunchDeep(std::coroutine_handle<> frame,
                                 bool optimized) {
  frame_ = frame;
  ramp_.Engage(frame, core_.first_awaiter_, optimized);
  if (NestedCallIsDeferred()) {
    // It will start after its caller has left the stack, as if it had
    // suspended.
    SaveContext(RunScope::CurrentMetadata());
    RegisterAsNew();
    CallNested(&StartDeferred, core_);
  } else {
    CallNested(&Start, core_);
  }
  FinishLaunch();
}

void CoroutineDriver::Start(FutureCore& future) {
  CoroutineDriver& self = Of(future);
  self.RunFrame(RunScope::CurrentMetadata());
  self.AfterFirstRun();
}

inline void CoroutineDriver::AfterFirstRun() {
  if (frame_) RegisterAsNew();
  Proceed(SubmitMode::kExecute);
}

// The future that the ramp is about to return keeps this alive.
inline void CoroutineDriver::FinishLaunch() {
  if (!core_.IsReady() && ramp_.Leave()) Wake();
}

DROVER_NOINLINE void CoroutineDriver::StartDeferred(FutureCore& future) {
  CoroutineDriver& self = Of(future);
  // Callers that block in Get stay on the stack. From the pool's queue, a
  // waiter can pass the coroutine to a spare thread.
  ExecutorCore* const pool = self.executor_;
  if (pool != nullptr && pool == this_thread.executor && !pool->serial() &&
      StackIsHalfUsed()) {
    return self.Wake();
  }
  self.RunInOwnContext();
  self.Proceed(SubmitMode::kContinuation);
}

void CoroutineDriver::ResumeInline(FutureCore& future) {
  CoroutineDriver& self = Of(future);
  if (this_thread.executor == nullptr) {
    self.RunInOwnContext();
  } else {
    this_thread.executor->RunUnqueued([&self] { self.RunInOwnContext(); });
  }
  self.Proceed(SubmitMode::kContinuation);
}

void CoroutineDriver::RunAborted(const Outcome& reason) {
  if (phase_ == Phase::kRunning && !ending_ && !cancelled()) {
    Abort(reason);
  }
  RunInOwnContext();
}

// The queue's reference is not the last, since the producer's lasts until End.
void CoroutineDriver::Complete() {
  const bool was_queued = !std::exchange(unqueued_, false);
  if (frame_) return Proceed(SubmitMode::kContinuation, was_queued ? 1 : 0);
  if (was_queued) core_.DropRef();
  End();
}

DROVER_FLATTEN void CoroutineDriver::RunInOwnContext() {
  const bool cancelled = core_.word().BeginResumption().cancelled();
  if (phase_ == Phase::kRunning && (cancelled || ending_)) return;

  if (metadata() == nullptr && this_thread.displaced == nullptr) {
    return RunFrame(nullptr);
  }
  RunWithMetadata();
}

DROVER_NOINLINE void CoroutineDriver::RunWithMetadata() {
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
inline void CoroutineDriver::RunFrame(const TaskMetadata* inherited) {
  const bool aborted = phase_ == Phase::kAborted;
  const RunScope scope(
      &core_, executor_, inherited,
      aborted ? RunScope::Kind::kCancelledFrame : RunScope::Kind::kCoroutine);
  if (phase_ != Phase::kRunning) return DestroyFrame(inherited);
  core_.runner_ = &this_thread;
  frame_.resume();
  AfterBody(inherited);
}

inline void CoroutineDriver::AfterBody(const TaskMetadata* inherited) {
  if (!core_.pending_.empty()) held_.TakeFrom(*core_.pending_.Take());
  core_.runner_ = nullptr;
  if (!ending_) return SaveContext(inherited);
  phase_ = Phase::kEnded;
  DestroyFrame(inherited);
}

// If the frame has to stay for now, Wake brings the coroutine back here.
inline void CoroutineDriver::DestroyFrame(const TaskMetadata* inherited) {
  if (ramp_.IsHeldByAnotherThread()) return SaveContext(inherited);
  ramp_.Destroy(std::exchange(frame_, nullptr));
}

inline void CoroutineDriver::SaveContext(const TaskMetadata* inherited) {
  const ExecutorCore* next = target_ != nullptr ? target_ : executor_;
  if (next != nullptr && !next->needs_metadata()) next = nullptr;
  if (next != nullptr || inherited != nullptr || held_.hooks()) {
    SaveMetadata(inherited, next);
  }
}

// `next` is the executor that will resume the coroutine, if it needs metadata.
DROVER_NOINLINE void CoroutineDriver::SaveMetadata(
    const TaskMetadata* inherited, const ExecutorCore* next) {
  if (metadata() == nullptr) {
    MetadataPtr own(new TaskMetadata);
    if (inherited != nullptr) own->InheritFrom(*inherited);
    core_.set_metadata(std::move(own));
  }
  Context& context = metadata()->context;
  if (next != nullptr && next->hooks() != nullptr) {
    if (context.hooks.get() != next->hooks()) {
      context.hooks = next->hooks()->NewReference();
    }
  } else if (!context.hooks) {
    context.hooks = held_.hooks();
  }
  if (!context.hooks) return;
  absl::Status thrown =
      CatchAsStatus([&] { context.value = context.hooks->capture(); });
  if (thrown.ok()) return;
  context.hooks = {};
  Abort({std::move(thrown), SinkFor(executor_, metadata())});
}

// For a coroutine that will outlast its call. The caller's scope is current.
inline void CoroutineDriver::RegisterAsNew() {
  counted_ = !RunScope::InnermostIs(RunScope::Kind::kJob) &&
             !RunScope::InnermostIs(RunScope::Kind::kCoroutine);
  NoteStarted(core_, Sharing::kNotYet);
  Register();
}

// Lists the coroutine on its executor, the first time that it suspends there.
inline void CoroutineDriver::Register() {
  if (executor_ == nullptr) return;
  absl::Status status = job_.Register(*executor_, counted_);
  if (status.ok()) return;
  // The executor can no longer take a job, as in the child of a fork().
  Abort({std::move(status), SinkFor(executor_, metadata())});
  executor_ = nullptr;
}

// --- Between two runs of the frame ---

DROVER_NOINLINE void CoroutineDriver::Proceed(SubmitMode mode,
                                              uint64_t references_to_drop) {
  if (!frame_) return End();
  FutureCore* const input = std::exchange(awaited_, nullptr);
  // Release is enough, since StartWaiting is the check for a cancellation.
  input_.Set(Ref<FutureCore>::Adopt(input), std::memory_order_release);
  const bool was_cancelled =
      core_.word().StartWaiting(references_to_drop).cancelled();
  if (input != nullptr) {
    if (was_cancelled || ending_) {
      held_.CancelAll();
      input->Cancel(CancelMode::kWaitForInputs);
    }
    if (input->Listen(*this, ListenerRef::kKept)) return;
    TakeInput(*input);
  }
  Continue(mode);
}

inline void CoroutineDriver::TakeInput(FutureCore& input) {
  Ref<FutureCore> reference = input_.Take();
  if (!std::exchange(owns_input_, false)) std::ignore = reference.release();
  const bool must_succeed = std::exchange(must_succeed_, false);
  if (input.status().ok()) return;
  must_succeed ? Abort(input.TakeOutcome()) : AdoptError(input);
}

// An error that has no executor of its own gets the coroutine's, in case the
// coroutine is cancelled and drops it unread.
DROVER_NOINLINE void CoroutineDriver::AdoptError(FutureCore& input) {
  const ErrorSink* const sink = input.sink();
  if (executor_ == nullptr || sink == nullptr || sink->has_executor()) return;
  Outcome error = {input.status(), input.TakeSink()};
  Attribute(error, executor_, metadata());
  input.set_sink(std::move(error.sink));
}

void CoroutineDriver::OnReady(FutureCore& input) {
  if (!std::exchange(admitting_, false)) {
    const bool is_last_act =
        std::exchange(this_thread.completing, nullptr) == &input &&
        !NestedCallIsDeferred();
    TakeInput(input);
    if (!is_last_act || !TryResumeNext()) Continue(SubmitMode::kContinuation);
    return;
  }
  const Ref<FutureCore> admission = input_.Take();
  // An admission that succeeded has run the frame.
  if (input.status().ok()) return Proceed(SubmitMode::kContinuation);
  Abort(input.TakeOutcome());
  Continue(SubmitMode::kContinuation);
}

// A quicker Continue, for a coroutine that simply goes on on this thread.
inline bool CoroutineDriver::TryResumeNext() {
  unqueued_ = phase_ == Phase::kRunning && !ending_ && executor_ != nullptr &&
              !cancelled() && executor_->TryResumeNext(core_);
  return unqueued_;
}

void CoroutineDriver::Continue(SubmitMode mode) {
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
    if (core_.ListenTo(ended, input_, *this)) return;
    TakeInput(*ended);
  }
  if (yields && phase_ == Phase::kRunning) return executor_->ResumeLast(core_);
  Wake();
}

void CoroutineDriver::SeekAdmission(ExecutorCore& target, SubmitMode mode) {
  // Once this listens, another thread may end the coroutine, and with it the
  // awaiter that keeps `target` alive.
  const auto keep_alive = Ref<ExecutorCore>::Share(&target);
  const auto admission = Ref<FutureCore>::Adopt(new AdmissionTask(*this));
  admission->set_metadata(target.NewMetadata());
  Task task = TaskAccess::ForFuture(admission.get());
  admitting_ = true;
  if (!core_.ListenTo(admission, input_, *this)) return OnReady(*admission);
  target.Submit(task, mode).IgnoreError();  // OnReady gets a refusal.
}

// The job is admitted already, so only a shutdown keeps it out of `target`.
void CoroutineDriver::MoveTo(ExecutorCore& target) {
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
DROVER_NOINLINE void CoroutineDriver::Abort(Outcome reason) {
  if (ending_) return reason.ReportUnread();
  Attribute(reason, executor_, metadata());
  ending_ = true;
  core_.outcome() = std::move(reason);
}

DROVER_NOINLINE void CoroutineDriver::Wake() {
  if (phase_ != Phase::kRunning && ramp_.TryHandBack()) return;
  if (executor_ == nullptr) return CallNested(&ResumeInline, core_);
  executor_->Resume(core_);
}

void CoroutineDriver::End() {
  JobEnd end(job_);
  held_.Clear();
  if (!core_.pending_.empty()) core_.pending_.Take().reset();
  sinks_.reset();
  if (cancelled()) [[unlikely]] {
    const Outcome unread =
        std::exchange(core_.outcome(), {CancelledBeforeStart()});
    if (!absl::IsCancelled(unread.status)) unread.ReportUnread();
    core_.DestroyValue(unread.sink.get());
  }
  end.CountCompleted(core_.status().ok());
  if (metadata() != nullptr)
    core_.Settle({});  // Otherwise it has nothing to do.
  core_.Publish();
}

}  // namespace drover::internal
