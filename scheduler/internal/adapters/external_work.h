// The work that another library, such as Asio, has on an executor: handlers
// that are queued or running, and operations that will post one later. Both
// count as a job does, so a drain waits for them.

#ifndef DROVER_SCHEDULER_INTERNAL_ADAPTERS_EXTERNAL_WORK_H_
#define DROVER_SCHEDULER_INTERNAL_ADAPTERS_EXTERNAL_WORK_H_

#include <cstdint>

#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/task.h"

namespace drover::internal {

// A future whose dependencies are the handlers, so that it can be waited for as
// any other. It is never ready. Thread-safe.
class ExternalWork final : public FutureCore {
 public:
  static Ref<ExternalWork> Make(ExecutorCore& executor);

  // Has `handler` run whatever the executor's bound and policy. If it is
  // dropped all the same, the error handler is told.
  void Post(Task handler);

  // Around each operation that is pending.
  void AddOperation();
  void RemoveOperation();

  // Waits until no handler is left, and no operation either, unless the
  // executor could no longer run its handler.
  void Drain();

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) override;

 private:
  class Handler;
  class PendingOperations;

  explicit ExternalWork(ExecutorCore& executor);
  ~ExternalWork() override;

  void Remove(Handler& handler);
  bool CalledFromHandler();

  const Ref<ExecutorCore> executor_;

  Mutex mutex_;
  IntrusiveList<Handler> handlers_;
  int64_t handlers_ended_ = 0;
  int64_t operations_ = 0;
  Ref<PendingOperations> pending_;  // Set while there are operations.
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_ADAPTERS_EXTERNAL_WORK_H_
