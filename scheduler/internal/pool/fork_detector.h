#ifndef DROVER_SCHEDULER_INTERNAL_POOL_FORK_DETECTOR_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_FORK_DETECTOR_H_

#include <atomic>
#include <cstdint>

namespace drover::internal {

// Tells an object that it has been copied into a child by fork(). In the child
// the object's threads do not exist, and its locks may stay locked for ever.
class ProcessForkDetector {
 public:
  ProcessForkDetector();

  bool forked() const {
    return generation_ != forks_->load(std::memory_order_relaxed);
  }

 private:
  const std::atomic<uint32_t>* const forks_;
  const uint32_t generation_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_FORK_DETECTOR_H_
