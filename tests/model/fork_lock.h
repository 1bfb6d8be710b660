#ifndef DROVER_TESTS_MODEL_FORK_LOCK_H_
#define DROVER_TESTS_MODEL_FORK_LOCK_H_

#include "drover/runtime/internal/sync/biased_lock.h"
#include "drover/scheduler/internal/pool/fork_count.h"

namespace drover::model {

// A worker's lock, whose owner is a model's first thread.
class ForkLock {
 public:
  ForkLock() { lock_.AllowBias(/*threads=*/1); }

  internal::BiasedLock* get() { return &lock_; }

  // Each call of a ForkCount must go through this, since a model's threads
  // share their thread-local variables.
  internal::ForkCount& Use(internal::ForkCount& count) {
    internal::this_fork_lock = rl::thread_index() == 0 ? &lock_ : nullptr;
    return count;
  }

 private:
  internal::BiasedLock lock_;
};

}  // namespace drover::model

#endif  // DROVER_TESTS_MODEL_FORK_LOCK_H_
