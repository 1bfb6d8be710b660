#ifndef DROVER_RUNTIME_INTERNAL_CONTINUATION_H_
#define DROVER_RUNTIME_INTERNAL_CONTINUATION_H_

#include <optional>

#include "absl/status/status.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/holder.h"
#include "drover/runtime/internal/input_slot.h"
#include "drover/runtime/internal/ref.h"

namespace drover::internal {

// A future whose task is submitted when another future, its input, succeeds.
class Continuation : public FutureCore, private Listener {
 public:
  // Becomes the reader of `input`, which gets the producer's reference to this.
  void Follow(const Ref<FutureCore>& input);

  void CollectInputs(Inputs& inputs, Purpose /*purpose*/) override {
    input_.AddTo(inputs);
  }

 protected:
  explicit Continuation(ExecutorCore* executor)
      : executor_(Ref<ExecutorCore>::Share(executor)) {
    Enclose(executor->NewEnvelope());
  }

  // What the task is called with, as a std::optional.
  void* argument() { return input_.Peek()->value(); }

  // Whether the task is for an input that ended so, and what to do if not.
  virtual bool Handles(FutureCore& input) { return input.status().ok(); }
  virtual Outcome PassOn(FutureCore& input) { return input.TakeOutcome(); }

  void Detach() final;

  InputSlot input_;

 private:
  FutureCore* OnReady(FutureCore& input) final {
    return Advance(input, Entry::kContinuation);
  }

  FutureCore* Advance(FutureCore& input, Entry entry);

  Ref<ExecutorCore> executor_;
  // Set by posting the task and by detaching it. The second sees to the input.
  Atomic<bool> met_{false};
};

// One whose task is for an error, and which passes a `T` on.
template <class T>
class Recovery : public Continuation {
 protected:
  using Continuation::Continuation;

  void* argument() {
    error_ = input_.Peek()->TakeOutcome().status;
    return &error_;
  }

 private:
  bool Handles(FutureCore& input) final { return !input.status().ok(); }
  Outcome PassOn(FutureCore& input) final {
    return MoveResult<T>(input, *this);
  }

  std::optional<absl::Status> error_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_CONTINUATION_H_
