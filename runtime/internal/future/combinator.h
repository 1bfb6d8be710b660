// The base of the futures that wait for several others, and may not need them
// all. gather_core.h has those that do.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_COMBINATOR_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_COMBINATOR_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Takes the reader's reference to each of `futures`.
template <class... T>
FutureCore::Inputs TakeCores(Future<T>&&... futures) {
  FutureCore::Inputs cores;
  (cores.push_back(TakeCore(std::move(futures))), ...);
  return cores;
}

template <class T>
FutureCore::Inputs TakeCores(std::vector<Future<T>>& futures) {
  FutureCore::Inputs cores;
  cores.reserve(futures.size());
  for (Future<T>& future : futures) {
    cores.push_back(TakeCore(std::move(future)));
  }
  return cores;
}

// Listens to several input futures, and produces one or more output futures.
// Once an output has been cancelled and no other output is wanted, it cancels
// the inputs.
class Combinator : public RefCounted<Combinator>, public Recycled {
 public:
  virtual ~Combinator() = default;

  // Makes `count` output futures for OnInput to settle, and starts to listen to
  // `inputs`. Consumes the caller's reference to the combinator.
  template <class T>
  std::vector<Future<T>> Start(FutureCore::Inputs&& inputs, size_t count) {
    std::vector<Future<T>> futures(count);
    const Ref<FutureCore> shared = NewSharedDependency();
    for (Future<T>& future : futures) future = NewOutput<T>(shared);
    Listen(inputs);
    for (Future<T>& future : futures) FutureAccess::NoteStarted(future);
    return futures;
  }

  // Like the Start above, for a single output.
  template <class T>
  Future<T> Start(FutureCore::Inputs&& inputs) {
    Future<T> future = NewOutput<T>({});
    Listen(inputs);
    FutureAccess::NoteStarted(future);
    return future;
  }

 protected:
  // What an output does when it is cancelled.
  enum class OnCancel : uint8_t {
    kGiveUp,   // It fails at once.
    kMayWait,  // It waits for the inputs if the mode is kWaitForInputs.
  };

  // `name` is for dumps of jobs. `size` is the number of inputs.
  Combinator(const char* name, OnCancel on_cancel, size_t size)
      : name_(name), on_cancel_(on_cancel), inputs_(size), users_(size + 1) {}

  // Called once for each input when it is ready. Calls may be concurrent.
  virtual void OnInput(size_t index, Ref<FutureCore> input) = 0;

  virtual Need NeedFor(size_t /*input*/) const { return Need::kOptional; }

  // These claim the given output, or the next one in order, and return it with
  // a reference. The caller must settle and publish it. They return null if no
  // such output is left to claim, or if it was cancelled.
  FutureCore* Claim(size_t output);
  FutureCore* ClaimNext();

  void CancelInputs();
  void CancelInputsIfUnwanted();

 private:
  template <class T>
  class Output final : public WithValueStorage<FutureCore, T> {
   public:
    Output(Combinator& combinator, Ref<FutureCore> shared)
        : combinator_(Ref<Combinator>::Share(&combinator)),
          shared_(std::move(shared)) {}

    bool ListDependencies(FutureCore::Dependencies& dependencies,
                          uint64_t& cursor) override {
      if (!shared_) return combinator_->ListDependencies(dependencies, cursor);
      dependencies.push_back({shared_});
      return false;
    }

    void ListInputsToCancel(FutureCore::Inputs& inputs,
                            CancelMode mode) override {
      combinator_->OnOutputCancelled(inputs, mode);
    }

    Description Describe() override { return combinator_->Describe(); }

   private:
    void AfterCancel() override { combinator_->FailIfInputsGoOn(*this); }

    const Ref<Combinator> combinator_;
    const Ref<FutureCore> shared_;  // Null if this is the only output.
  };

  class SharedDependency;

  struct InputListener final : Listener {
    void OnReady(FutureCore& ready) override;

    Combinator* combinator = nullptr;
    FutureCore* input = nullptr;  // For Listen. The reference is in `slot`.
    InputSlot slot;
  };

  template <class T>
  Future<T> NewOutput(const Ref<FutureCore>& shared) {
    auto* const output = new Output<T>(*this, shared);
    if (on_cancel_ == OnCancel::kMayWait) output->word().InitWaiting();
    outputs_.push_back(output);
    return FutureAccess::Adopt<T>(output);
  }

  Ref<FutureCore> NewSharedDependency();
  void Listen(FutureCore::Inputs& inputs);
  bool ListDependencies(FutureCore::Dependencies& dependencies,
                        uint64_t& cursor);
  Description Describe();
  void OnOutputCancelled(FutureCore::Inputs& inputs, CancelMode mode);
  void FailIfInputsGoOn(FutureCore& output);
  bool IsAnyOutputWanted();
  bool TakeRightToCancelInputs();
  static FutureCore* Claim(FutureCore& output);

  // The outputs stay alive from a successful TryUseOutputs until the matching
  // ReleaseOutputs. TryUseOutputs fails if they have already been released.
  bool TryUseOutputs();
  void ReleaseOutputs();

  const char* const name_;
  const OnCancel on_cancel_;
  RecycledVector<InputListener> inputs_;

  // Holds the producer's reference to each output until `users_` is zero.
  RecycledVector<FutureCore*> outputs_;
  // Counts Start, the inputs that are not ready and the calls that are using
  // `outputs_`.
  Atomic<size_t> users_;

  // Searches of `inputs_` and `outputs_` start at these indices, since the
  // earlier entries are known to be finished with.
  Atomic<size_t> first_pending_input_{0};
  Atomic<size_t> first_wanted_output_{0};
  Atomic<size_t> next_output_{0};

  Atomic<bool> any_cancelled_{false};
  // Whether any output was cancelled with kWaitForInputs.
  Atomic<bool> cancel_waits_{false};
  Atomic<bool> inputs_cancelled_{false};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_COMBINATOR_H_
