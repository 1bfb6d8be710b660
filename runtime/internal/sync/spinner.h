#ifndef DROVER_RUNTIME_INTERNAL_SYNC_SPINNER_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_SPINNER_H_

#include <algorithm>

#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/skip_counter.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Polls for a condition before a thread sleeps, provided that polling has
// succeeded recently.
//
// Each spin that ends in a sleep anyway doubles the number of waits that skip
// spinning, so a thread that gets a task now and then spends next to nothing.
// One spinner belongs to one thread.
class Spinner {
 public:
  // The default length of a spin. It must exceed the time that waking a thread
  // takes. Otherwise, once two threads that wait for each other in turn had
  // slept, each spin would end before the other thread had woken.
  static constexpr Nanos kLimit = 50'000;

  // Returns whether `done()` came true.
  template <class Predicate>
  bool SpinUntil(Predicate done, Nanos limit = kLimit) {
    if (skips_.Skip()) return false;
    // On one CPU, spinning only delays the thread that is being waited for.
    const bool came_true =
        (skips_.succeeded() || AffinityCount() > 1) && Spin(done, limit);
    skips_.RecordTrial(came_true);
    return came_true;
  }

 private:
  static constexpr int kPollsPerClockRead = 32;

  template <class Predicate>
  static bool Spin(Predicate& done, Nanos limit) {
    for (Nanos until = kNever;;) {
      for (int i = 0; i < kPollsPerClockRead; ++i) {
        if (done()) return true;
        CpuRelax();
      }
      const Nanos now = Now();
      if (now >= until) return false;
      until = std::min(until, now + limit);
    }
  }

  SkipCounter<127> skips_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_SPINNER_H_
