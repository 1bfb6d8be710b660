#ifndef DROVER_SCHEDULER_INTERNAL_ADAPTERS_EXTERNAL_WORK_CORE_H_
#define DROVER_SCHEDULER_INTERNAL_ADAPTERS_EXTERNAL_WORK_CORE_H_

#include <cstdint>
#include <string>

#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/task.h"

namespace drover::internal {

// The state of an ExternalWork. It is a future whose dependencies are the
// handlers, so that a worker can wait for it as for any other. It is never
// ready. Thread-safe.
class ExternalWorkCore final : public FutureCore {
 public:
  static Ref<ExternalWorkCore> Make(ExecutorCore& executor, std::string name);

  // See ExternalWork for these.
  void Post(Task handler);
  void AddOperation();
  void RemoveOperation();
  void Drain();

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) override;

 private:
  class Handler;
  class PendingOperations;

  ExternalWorkCore(ExecutorCore& executor, std::string name);
  ~ExternalWorkCore() override;

  void Remove(Handler& handler);
  bool CalledFromHandler();

  const Ref<ExecutorCore> executor_;
  const std::string name_;

  Mutex mutex_;
  IntrusiveList<Handler> handlers_;
  int64_t handlers_ended_ = 0;
  int64_t operations_ = 0;
  Ref<PendingOperations> pending_;  // Set while there are operations.
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_ADAPTERS_EXTERNAL_WORK_CORE_H_
