// Futures that wait for several others.

#ifndef DROVER_RUNTIME_INTERNAL_FAN_H_
#define DROVER_RUNTIME_INTERNAL_FAN_H_

#include <cstddef>
#include <vector>

#include "drover/runtime/future.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/holder.h"
#include "drover/runtime/internal/input_slot.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/sync.h"

namespace drover::internal {

// The reader of some inputs, and the producer of one or more outputs. When the
// last output is cancelled, so are the inputs.
class Fan : public RefCounted<Fan> {
 public:
  virtual ~Fan() = default;

  // A future to settle in OnInput. All must be made before Start.
  template <class T>
  Future<T> NewOutput() {
    auto* const output = new Output<T>(*this);
    outputs_.push_back(output);
    ++open_outputs_;
    return FutureAccess::Adopt<T>(output);
  }

  // Uses up the caller's reference.
  void Start(const FutureCore::Inputs& inputs);

 protected:
  // Called once for each input, on any threads at once. Returns as
  // Listener::OnReady does.
  virtual FutureCore* OnInput(size_t index, FutureCore& input) = 0;

  // That output, with a reference, is the caller's to settle. Null if it is
  // cancelled or somebody else's.
  FutureCore* Claim(size_t output);

  // Claim, for the first output that can be had.
  FutureCore* ClaimNext();

  bool AllOutputsClosed() const { return open_outputs_ == 0; }
  void CancelInputs();

  // An output that holds the results of inputs was never read.
  virtual void OnUnread(FutureCore& /*output*/) {}

 private:
  template <class T>
  class Output final : public Holder<FutureCore, T> {
   public:
    explicit Output(Fan& fan) : fan_(Ref<Fan>::Share(&fan)) {}

    void CollectInputs(FutureCore::Inputs& inputs,
                       FutureCore::Purpose purpose) override {
      if (purpose == FutureCore::Purpose::kHelp ||
          (!closed_.exchange(true) && --fan_->open_outputs_ == 0)) {
        fan_->CollectInputs(inputs);
      }
    }

    void OnUnread() override {
      if (this->status().ok()) fan_->OnUnread(*this);
      FutureCore::OnUnread();
    }

   private:
    void Detach() override {
      if (!closed_.exchange(true)) --fan_->open_outputs_;
    }

    const Ref<Fan> fan_;
    Atomic<bool> closed_{false};
  };

  struct Arm final : Listener {
    FutureCore* OnReady(FutureCore& input) override;

    Fan* fan = nullptr;
    InputSlot slot;
  };

  void CollectInputs(FutureCore::Inputs& inputs);
  void Finish();

  std::vector<Arm> arms_;
  // Each with the producer's reference, until every input has been heard from.
  std::vector<FutureCore*> outputs_;
  Atomic<size_t> next_output_{0};
  Atomic<size_t> open_outputs_{0};
  Atomic<size_t> unheard_{1};  // Start counts as one.
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FAN_H_
