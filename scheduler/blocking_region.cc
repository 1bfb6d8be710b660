#include "drover/scheduler/blocking_region.h"

#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover {

BlockingRegion::BlockingRegion() {
  if (internal::this_worker == nullptr || internal::this_worker->blocking)
    return;
  worker_ = internal::this_worker;
  worker_->blocking = true;
  worker_->pool->BeginBlocking();
}

BlockingRegion::~BlockingRegion() {
  if (worker_ == nullptr) return;
  worker_->blocking = false;
  worker_->pool->EndBlocking();
}

}  // namespace drover
