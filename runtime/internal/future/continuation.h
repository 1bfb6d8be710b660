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
  // Becomes the reader of `input`, which gets the producer's reference to this.
  void Follow(const Ref<FutureCore>& input);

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

  // What the task is called with, as a std::optional.
  void* argument();

  // Whether the task is for an input that ended so, and what to do if not.
  virtual bool Handles(FutureCore& input) { return input.status().ok(); }
  virtual Outcome PassOn(FutureCore& input) { return input.TakeOutcome(); }

  void Unlink() override;

  InputSlot predecessor_;

 private:
  void OnReady(FutureCore& input) final { Advance(input, later_mode_); }
  void Advance(FutureCore& input, SubmitMode mode);

  Ref<ExecutorCore> executor_;
  const SubmitMode later_mode_;  // For an input that is not ready yet.
};

// One whose task is for an error, and which passes a `T` on.
template <class T>
class Recovery : public Continuation {
 protected:
  using Continuation::Continuation;

  void* argument() {
    error_ = predecessor_.Peek()->TakeOutcome().status;
    return &error_;
  }

 private:
  bool Handles(FutureCore& input) final { return !input.status().ok(); }
  Outcome PassOn(FutureCore& input) final {
    return MoveResult<T>(input, *this);
  }

  std::optional<absl::Status> error_;
};

// One whose task takes the whole result of a Future<T>, value or error.
template <class T>
class ResultContinuation : public Continuation {
 protected:
  using Continuation::Continuation;

  void* argument() {
    const Ref<FutureCore> input = predecessor_.Peek();
    result_.emplace(MakeResult<T>(input->TakeOutcome().status, *input));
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
