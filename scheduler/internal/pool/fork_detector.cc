#include "drover/scheduler/internal/pool/fork_detector.h"

#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {
namespace {

// Every submission reads this count, so it has a cache line to itself.
struct alignas(kFalseSharingRange) Forks {
  std::atomic<uint32_t> count{0};
};

const std::atomic<uint32_t>* CountForks() {
  static constinit Forks forks;
  [[maybe_unused]] static const bool registered =
      CallInForkedChildren([] { ++forks.count; });
  return &forks.count;
}

}  // namespace

ProcessForkDetector::ProcessForkDetector()
    : forks_(CountForks()), generation_(*forks_) {}

}  // namespace drover::internal
