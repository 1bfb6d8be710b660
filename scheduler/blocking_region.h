// Tells a pool that the calling worker is about to block, so that the pool can
// run other tasks on another thread.
//
//   pool.Execute([&] {
//     drover::BlockingRegion region;
//     socket.Read(buffer);
//   });
//
// While the region lasts the pool may have one more thread, which it starts if
// there is work for it. Afterwards the first worker to be free leaves, so this
// suits waits that are longer than it takes to start a thread.
//
// Beyond max_spare_threads, a region gets no thread and is counted in
// PoolStats::spares_denied. A region that is inside another, or on a thread
// that is not a worker, does nothing.

#ifndef DROVER_SCHEDULER_BLOCKING_REGION_H_
#define DROVER_SCHEDULER_BLOCKING_REGION_H_

#include "drover/runtime/internal/base/standard.h"

namespace drover {
namespace internal {
struct Worker;
}  // namespace internal

class BlockingRegion {
 public:
  [[nodiscard]] BlockingRegion();
  BlockingRegion(const BlockingRegion&) = delete;
  BlockingRegion& operator=(const BlockingRegion&) = delete;
  ~BlockingRegion();

 private:
  internal::Worker* worker_ = nullptr;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_BLOCKING_REGION_H_
