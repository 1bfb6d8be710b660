// The future of a coroutine, which also drives it.
//
// An awaiter only notes what the coroutine is waiting for. Everything else
// happens in Proceed, after the coroutine has suspended, so no other thread can
// resume a frame that this one is still in.
//
// Invariant: the future is claimed from the start. Either one thread is in
// Proceed, or it listens to one input: what it awaits, or a task that resumes
// it.

#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_CORE_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_CORE_H_

#include <coroutine>
#include <optional>

#include "absl/status/status.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/input_slot.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/thread_context.h"

namespace drover::internal {

class CoroutineCore : public FutureCore, private Listener, private Deferred {
 public:
  // Runs the new coroutine until it first waits.
  void Launch(std::coroutine_handle<> frame);

  // For awaiters, one of these each time the coroutine suspends. If an input is
  // `required` and fails, that ends the coroutine.
  void ResumeAfter(Ref<FutureCore> input, bool required);
  void ResumeOn(ExecutorCore* executor);
  void Finish(absl::Status status);

  bool cancelled() { return word().Load().cancelled(); }

  void CollectInputs(Inputs& inputs, Purpose /*purpose*/) final {
    input_.AddTo(inputs);
  }

 protected:
  CoroutineCore() { word().Claim(); }

 private:
  // Returns as Listener::OnReady does.
  FutureCore* Proceed(Entry entry);
  FutureCore* OnReady(FutureCore& input) final;
  void Accept(FutureCore& input);
  void Resume();

  void Start() final;
  void DestroyCallable() final { frame_.destroy(); }
  bool resumable() const final { return true; }

  std::coroutine_handle<> frame_;
  InputSlot input_;
  bool stepping_ = false;  // Whether the input is a task that resumes it.

  // What is to happen next, in this order.
  Ref<FutureCore> awaited_;
  bool required_ = false;
  std::optional<Outcome> end_;
  Ref<ExecutorCore> resume_on_;
  EnvelopePtr resume_in_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_CORE_H_
