#ifndef DROVER_SCHEDULER_INTERNAL_POOL_SPARE_THREADS_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_SPARE_THREADS_H_

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/worker_indices.h"
#include "drover/scheduler/internal/pool/pool_shared.h"

namespace drover::internal {

// The threads that a pool has beyond max_threads, in place of workers that are
// blocked or waiting. A spare thread is a worker like any other. Only the
// limits rise, and when they fall again the first worker to be free leaves.
// Thread-safe.
class SpareThreads {
 public:
  SpareThreads(PoolShared& pool, WorkerIndices& indices)
      : pool_(pool), indices_(indices) {}

  // BlockingRegion calls these on a worker.
  void BeginBlocking();
  void EndBlocking();

  // ExecutorCore::RunOnSpareThread.
  Ref<FutureCore> Run(FutureCore& future, SpareReason reason);

 private:
  PoolShared& pool_;
  WorkerIndices& indices_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_SPARE_THREADS_H_
