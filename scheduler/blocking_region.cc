#include "drover/scheduler/blocking_region.h"

#include "drover/scheduler/internal/pool/spare_threads.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover {

BlockingRegion::BlockingRegion() {
  if (internal::this_worker == nullptr || internal::this_worker->blocking) {
    return;
  }
  worker_ = internal::this_worker;
  worker_->blocking = true;
  worker_->spares->BeginBlocking();
}

BlockingRegion::~BlockingRegion() {
  if (worker_ == nullptr) return;
  worker_->blocking = false;
  worker_->spares->EndBlocking();
}

}  // namespace drover
