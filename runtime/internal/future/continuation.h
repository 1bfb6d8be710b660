// The futures behind Then and Recover.
//
// Invariant: exactly one thread discards the input's result, which reports an
// error that the task never took. It is the input's listener if the
// continuation was claimed while it was still waiting, and otherwise whoever
// settles the continuation.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_CONTINUATION_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_CONTINUATION_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/task/executor_core.h"

namespace drover::internal {

// A future whose task is submitted when another future, its input, succeeds.
class Continuation : public FutureCore, private Listener {
 public:
  // Makes this future the listener of `input`. The producer's reference is held
  // on behalf of `input` until that is ready.
  void Follow(Ref<FutureCore> input);

  bool ListDependencies(Dependencies& dependencies,
                        uint64_t& /*cursor*/) override {
    predecessor_.AddTo(dependencies);
    return false;
  }

  void ListInputsToCancel(Inputs& inputs, CancelMode /*mode*/) override {
    predecessor_.AddTo(inputs);
  }

 protected:
  // `options` may be null.
  Continuation(ExecutorCore* executor, TaskOptions* options);

  // Returns a pointer to a std::optional that holds the task's argument.
  void* argument();

  // Handles returns whether the task should run for the outcome of `input`. If
  // it should not, PassOn returns the outcome that this future gets instead.
  virtual bool Handles(FutureCore& input) { return input.status().ok(); }
  virtual Outcome PassOn(FutureCore& input) { return input.TakeOutcome(); }

  void Unlink() override;

  // The task may use this, since `predecessor_` keeps it alive until Unlink.
  FutureCore* input_ = nullptr;

 private:
  void OnReady(FutureCore& input) final { Advance(input, later_mode_); }
  void Advance(FutureCore& input, SubmitMode mode);

  InputSlot predecessor_;
  Ref<ExecutorCore> executor_;
  // How the task is submitted if the input was not yet ready in Follow.
  const SubmitMode later_mode_;
};

// The continuation behind Recover. Its task runs if the input fails, and
// otherwise the input's value, a `T`, is passed on.
template <class T>
class Recovery : public Continuation {
 protected:
  using Continuation::Continuation;

  void* argument() {
    error_ = input_->TakeOutcome().status;
    return &error_;
  }

 private:
  bool Handles(FutureCore& input) final { return !input.status().ok(); }
  Outcome PassOn(FutureCore& input) final {
    return MoveResult<T>(input, *this);
  }

  std::optional<absl::Status> error_;
};

// A continuation whose task takes the whole result of a Future<T>, and so runs
// for both a value and an error.
template <class T>
class ResultContinuation : public Continuation {
 protected:
  using Continuation::Continuation;

  void* argument() {
    result_.emplace(MakeResult<T>(input_->TakeOutcome().status, *input_));
    return &result_;
  }

 private:
  bool Handles(FutureCore& /*input*/) final { return true; }

  void Unlink() final {
    result_.reset();
    Continuation::Unlink();
  }

  std::optional<ResultOf<T>> result_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_CONTINUATION_H_
