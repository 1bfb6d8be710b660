// The future of a coroutine, which also drives it.
//
// A coroutine alternates between two steps. RunFrame runs its code until the
// next suspension, where the awaiter only notes what it is waiting for. Proceed
// then starts that wait. So no other thread can resume a frame that this one is
// still in.
//
//   Launch -> RunFrame -> Proceed -> (the input is ready) -> Continue -> Wake
//                ^           `-> End, once the frame is destroyed           |
//                `-------------- its executor runs it ----------------------'
//
// A coroutine that is cancelled, or cannot go on, aborts: Continue cancels the
// futures that it holds and waits for each, and the next RunFrame destroys the
// frame instead of resuming it.
//
// Invariant: at any time the coroutine is in one thread's hands, or is queued
// on its executor, or listens to one input.

#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_COROUTINE_CORE_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_COROUTINE_CORE_H_

#include <coroutine>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/coroutine/held_futures.h"
#include "drover/runtime/internal/coroutine/ramp_guard.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/job_list.h"

namespace drover::internal {

class CoroutineCore : public FutureCore, private Listener {
 public:
  // Runs the new coroutine until it first waits.
  void Launch(std::coroutine_handle<> frame);

  RampGuard& ramp() { return ramp_; }

  // For awaiters, one of these each time the coroutine suspends. If an input
  // `must_succeed` and fails, that aborts the coroutine. The awaiter keeps
  // `executor` alive.
  void ResumeAfter(Ref<FutureCore> input, bool must_succeed);
  void ResumeOn(ExecutorCore& executor) { target_ = &executor; }
  void Finish(absl::Status status);

  // The coroutine has read that error. If it ends with the same one, that keeps
  // the name of the task that failed, and has a handler even if the coroutine
  // has no executor.
  void NoteError(const Outcome& error);

  // The coroutine has read a value with `errors` inside, as WhenAll gives. If
  // it returns one with the same errors, they are still reported if unread.
  void NoteInnerErrors(Ref<ErrorSink> sink, std::vector<absl::Status> errors);
  bool has_inner_errors() const { return inner_ != nullptr; }
  void NoteReturned(const std::vector<absl::Status>& errors);

  bool cancelled() { return word().Load().cancelled(); }

  // Notes a future that the coroutine's code has made.
  void AddHeld(FutureCore& future);

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) final;
  void ListInputsToCancel(Inputs& inputs, CancelMode mode) final;
  RunResult Run(ExecutorCore* host, bool counted) final;
  void RunAborted(Outcome reason) final;
  void Complete() final;

 protected:
  CoroutineCore() { word().MakeResumable(); }

 private:
  class Admission;

  enum class Phase : uint8_t {
    kRunning,
    kAborting,  // It waits for the futures that it holds.
    kAborted,   // The frame is to be destroyed.
    kEnded,     // Likewise, after it has ended by itself.
  };

  struct InnerErrors {
    Ref<ErrorSink> sink;
    std::vector<absl::Status> errors;
    bool returned = false;
  };

  static void Start(FutureCore& future);
  static void StartDeferred(FutureCore& future);
  static void ResumeInline(FutureCore& future);

  void RunInOwnContext();
  void RunFrame(const TaskMetadata* inherited);
  void SaveContext(const TaskMetadata* inherited);
  void Register();

  void Proceed(SubmitMode mode);
  void OnReady(FutureCore& input) final;
  [[nodiscard]] bool Await(const Ref<FutureCore>& input);
  void TakeInput(FutureCore& input);
  void Continue(SubmitMode mode);
  void SeekAdmission(ExecutorCore& target, SubmitMode mode);
  void MoveTo(ExecutorCore& target);
  void Abort(Outcome reason);
  void Wake();
  void End();

  std::coroutine_handle<> frame_;  // Null once it is destroyed.
  RampGuard ramp_;

  // Null if it has none. While it is listed there, the hold keeps it alive.
  ExecutorCore* executor_ = nullptr;
  JobRecord job_{*this};
  bool counted_ = false;  // Whether it is a job of its own in the statistics.

  Phase phase_ = Phase::kRunning;
  bool admitting_ = false;  // Whether the input is its Admission.
  InputSlot input_;
  HeldFutures held_{word()};

  // What the latest suspension asked for.
  Ref<FutureCore> awaited_;
  bool must_succeed_ = false;
  ExecutorCore* target_ = nullptr;
  std::optional<Outcome> end_;

  Outcome last_error_;  // For NoteError.
  std::unique_ptr<InnerErrors> inner_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_COROUTINE_CORE_H_
