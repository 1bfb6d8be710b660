// Drives a coroutine that suspends, holds futures or fails.
//
// A coroutine alternates between two steps. Its body runs until the next
// suspension, where the awaiter notes what it is waiting for. Proceed then
// starts that wait.
//
//   the ramp -> Proceed -> (the input is ready) -> Continue -> Wake
//                ^  `-> End, once the frame is destroyed         |
//                `------ RunFrame <- its executor runs it -------'
//
// A coroutine that is cancelled, or cannot go on, aborts: Continue cancels the
// futures that it holds and waits for each, and the next RunFrame destroys the
// frame instead of resuming it.
//
// Invariant: at any time the coroutine is in one thread's hands, or is queued
// on its executor, or listens to one input.

#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_COROUTINE_DRIVER_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_COROUTINE_DRIVER_H_

#include <atomic>
#include <coroutine>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/base/source_line.h"
#include "drover/runtime/internal/coroutine/held_futures.h"
#include "drover/runtime/internal/coroutine/ramp_guard.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/job_list.h"

namespace drover::internal {

class CoroutineCore;

class CoroutineDriver final : private Listener {
 public:
  CoroutineDriver(CoroutineCore& core, ExecutorCore* executor);

  // For a coroutine that has suspended because TryEnterFromRamp has failed.
  // `optimized` is for RampGuard::Engage.
  void LaunchDeep(std::coroutine_handle<> frame, bool optimized);

  // An awaiter's last act at any other suspension. The frame, and the awaiter
  // in it, may be gone when this returns.
  void OnSuspended(std::coroutine_handle<> frame, bool optimized) {
    if (!frame_) OnFirstSuspension(frame, optimized);
  }

  RampGuard& ramp() { return ramp_; }
  HeldFutures& held() { return held_; }

  // An awaiter calls one of these each time the coroutine suspends, to say what
  // happens next. It must keep alive what it passes by reference. If
  // `must_succeed` is true and `input` fails, the coroutine aborts. ResumeOn
  // returns false if the coroutine need not suspend after all.
  void ResumeAfter(FutureCore& input) { awaited_ = &input; }
  void ResumeAfter(Ref<FutureCore> input, bool must_succeed);
  bool ResumeOn(ExecutorCore& executor);
  void Finish();

  // Records the error that Finish will end the coroutine with. It replaces an
  // earlier one.
  void SetError(absl::Status error);

  // Records which co_await the coroutine is suspending at, for Describe.
  void NoteSuspension(SourceLine where) {
    file_.store(where.file, std::memory_order_relaxed);
    line_.store(where.line, std::memory_order_relaxed);
  }

  SourceLine last_suspension() const {
    return {file_.load(std::memory_order_relaxed),
            line_.load(std::memory_order_relaxed)};
  }

  // Records that the coroutine has read `error` from a future. If it ends with
  // the same error, the original sink is reused. The report then names the task
  // that failed, and reaches a handler even if the coroutine has no executor.
  // An error that has no executor of its own gets the coroutine's.
  void NoteError(Outcome& error);

  // Records that the coroutine has read a value with `errors` inside, as
  // WhenAll gives. If it returns a value with the same errors and nobody reads
  // that, they are still reported to `sink`.
  void NoteInnerErrors(Ref<ErrorSink> sink, std::vector<absl::Status> errors);
  bool has_inner_errors() const { return sinks_ && sinks_->inner; }
  void NoteReturned(const std::vector<absl::Status>& errors);

  // Records that the coroutine returns a value that it has awaited and not
  // touched, so that the value keeps its `sink`.
  void NotePassedOn(Ref<ErrorSink> sink) {
    if (sink || sinks_) sinks().passed_on = std::move(sink);
  }

  // These do the work of FutureCore's members.
  void ListDependencies(FutureCore::Dependencies& dependencies);
  void ListInputsToCancel(FutureCore::Inputs& inputs);
  void RunInOwnContext();
  void RunAborted(const Outcome& reason);
  void Complete();

 private:
  class AdmissionTask;

  enum class Phase : uint8_t {
    kRunning,
    kAborting,  // The coroutine is waiting for its held futures to end.
    kAborted,   // Those have ended, and the frame is to be destroyed.
    kEnded,     // The body has finished, and the frame is to be destroyed.
  };

  // The sinks of results that the coroutine has read, and may pass on.
  struct Sinks : Recycled {
    Outcome last_error;  // For NoteError.
    Ref<ErrorSink> passed_on;

    // For NoteInnerErrors.
    Ref<ErrorSink> inner;
    std::vector<absl::Status> inner_errors;
    bool returned_inner_errors = false;
  };

  static CoroutineDriver& Of(FutureCore& coroutine);
  bool cancelled() const;
  TaskMetadata* metadata() const;

  Sinks& sinks();

  void OnFirstSuspension(std::coroutine_handle<> frame, bool optimized);
  void AfterFirstRun();
  void FinishLaunch();
  static void Start(FutureCore& future);
  static void StartDeferred(FutureCore& future);
  static void ResumeInline(FutureCore& future);

  void RunWithMetadata();
  void RunFrame(const TaskMetadata* inherited);
  void AfterBody(const TaskMetadata* inherited);
  void DestroyFrame(const TaskMetadata* inherited);
  void SaveContext(const TaskMetadata* inherited);
  void SaveMetadata(const TaskMetadata* inherited, const ExecutorCore* next);
  void RegisterAsNew();
  void Register();

  void Proceed(SubmitMode mode, uint64_t references_to_drop = 0);
  void OnReady(FutureCore& input) final;
  void TakeInput(FutureCore& input);
  void AdoptError(FutureCore& input);
  bool TryResumeNext();
  void Continue(SubmitMode mode);
  void SeekAdmission(ExecutorCore& target, SubmitMode mode);
  void MoveTo(ExecutorCore& target);
  void Abort(Outcome reason);
  void Wake();
  void End();

  CoroutineCore& core_;
  // Null until the first suspension, and once the frame is destroyed.
  std::coroutine_handle<> frame_;
  RampGuard ramp_;

  // Null if the coroutine has no executor. While `job_` is listed on the
  // executor, the job's hold keeps the executor alive.
  ExecutorCore* executor_;
  JobRecord job_;
  InputSlot input_;  // Its reference is borrowed, unless `owns_input_`.
  HeldFutures held_;

  // What the latest suspension asked for.
  FutureCore* awaited_ = nullptr;
  ExecutorCore* target_ = nullptr;
  bool owns_input_ = false;
  bool must_succeed_ = false;

  // Whether the statistics count the coroutine as a job of its own.
  bool counted_ = false;
  Phase phase_ = Phase::kRunning;
  bool admitting_ = false;  // Whether `input_` holds an AdmissionTask task.
  bool ending_ = false;     // Whether the coroutine is to end with its outcome.
  bool unqueued_ = false;   // Whether this run has skipped the queue.

  std::unique_ptr<Sinks> sinks_;  // Null for most coroutines.

  // These are atomic because a dump may read them while the coroutine runs.
  Atomic<const char*> file_{nullptr};
  Atomic<int> line_{0};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_COROUTINE_DRIVER_H_
