#ifndef DROVER_RUNTIME_INTERNAL_SYNC_BACKOFF_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_BACKOFF_H_

#include <algorithm>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Paces a retry loop. The pauses grow, and Wait ends up yielding the processor,
// since the thread being waited for may have been preempted.
class Backoff {
 public:
  // Pauses after the caller has lost a race. The pause lasts a few
  // microseconds, so that the winner gets some use out of the cache line before
  // it is taken away again.
  DROVER_NOINLINE void Contended() {
    Pause(std::min(kFirstContendedStep + step_, kLastStep));
    step_ = std::min(step_ + 1, kLastStep);
  }

  // Pauses while another thread is in the middle of a short operation.
  DROVER_NOINLINE void Wait() {
    if (step_ > kLastStep) return YieldThread();
    Pause(step_++);
  }

  // Spins for 2^`step` pauses, each of 5 to 50 ns.
  static void Pause(int step) {
    for (int i = 0; i < 1 << step; ++i) CpuRelax();
  }

 private:
  static constexpr int kFirstContendedStep = 7;
  static constexpr int kLastStep = 8;

  int step_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_BACKOFF_H_
