// The base of the futures that need all of several others, which are those of
// WhenAll and Collect. Unlike a Combinator it is its own output, so it takes
// one allocation, and one atomic change for each input that it waits for.
//
// Invariant: `inputs_` does not change until every input has been counted as
// ready. The thread that counts the last one then takes them all.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_GATHER_CORE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_GATHER_CORE_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

class GatherCore : public FutureCore, private Listener {
 public:
  // Starts to listen to the inputs. The producer's reference is held on their
  // behalf until they are all ready.
  void Start();

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) final;
  void ListInputsToCancel(Inputs& inputs, CancelMode mode) final;

 protected:
  // `inputs` must not be empty.
  explicit GatherCore(Inputs&& inputs)
      : inputs_(std::move(inputs)), pending_(inputs_.size()) {}

  // Called for each input that fails, before it is counted. Calls may be
  // concurrent.
  virtual void OnFailure(FutureCore& /*input*/) {}

  // Called when every input is ready. It must use up the producer's reference.
  virtual void OnAllReady(const Inputs& inputs) = 0;

  // Only OnFailure may call this.
  void CancelInputs();

 private:
  void OnReady(FutureCore& input) final;
  void CountReady(size_t count);

  Inputs inputs_;
  Atomic<size_t> pending_;    // The inputs that have not been counted.
  size_t first_unready_ = 0;  // Where a search of `inputs_` may start.
  // It guards `first_unready_`, and keeps `inputs_` from being taken while a
  // waiter or a canceller reads it.
  SpinLock lock_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_GATHER_CORE_H_
