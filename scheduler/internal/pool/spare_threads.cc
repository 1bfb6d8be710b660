#include "drover/scheduler/internal/pool/spare_threads.h"

#include "absl/status/statusor.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

namespace {

// The first task of a spare thread.
class StandIn final : public FutureCore {
 public:
  StandIn(PoolShared& pool, FutureCore& awaited)
      : pool_(pool), awaited_(Ref<FutureCore>::Share(&awaited)) {}

  RunResult Run(ExecutorCore* host, bool /*counted*/) override {
    {
      const RunScope scope(this, host);
      const WaitScope as_its_waiter;
      host->RunAwaited(*awaited_);
    }
    Settle({});
    return RunResult::kNotCounted;
  }

 private:
  // The pool has a thread too many from here on, and the first to be free goes.
  void Unlink() override {
    awaited_ = {};
    pool_.options.RemoveStandIn();
    pool_.StartThreadsForQueuedTasks();
  }

  PoolShared& pool_;
  Ref<FutureCore> awaited_;
};

}  // namespace

void SpareThreads::BeginBlocking() {
  if (!pool_.options.CountBlocked(+1)) {
    ++pool_.counters.spares_denied;
    return;
  }
  if (const Limits limits = pool_.options.limits();
      pool_.threads.count() >= limits.core) {
    pool_.StartIdleThread({.ceiling = limits.max, .if_tasks_wait = true});
  }
  pool_.StartThreadsForQueuedTasks();
  // A thread that may be started makes room for one task.
  pool_.room_freed.NotifyOne();
  indices_.OnLimitRaised();
}

void SpareThreads::EndBlocking() {
  if (!pool_.options.CountBlocked(-1)) return;
  pool_.StartThreadsForQueuedTasks();
  // A busy worker notices that there is one too many when its task ends.
  if (pool_.threads.count() > pool_.options.limits().max) pool_.idle.WakeOne();
}

Ref<FutureCore> SpareThreads::Run(FutureCore& future, SpareReason reason) {
  // A worker whose stack is deep does nothing until the task has run, and has
  // no other way to run it. So its spare thread does not count against the cap.
  const bool deep = reason == SpareReason::kStackIsDeep;
  if (pool_.traits.serial) return {};
  if (!pool_.options.TryAddStandIn(/*capped=*/!deep)) {
    ++pool_.counters.spares_denied;
    return {};
  }
  auto stand_in = Ref<FutureCore>::Adopt(new StandIn(pool_, future));
  stand_in->Abandon();  // The waiter only watches it, and may leave first.
  Task task = TaskAccess::ForFuture(stand_in.get());
  const absl::StatusOr<bool> started =
      pool_.threads.StartThread({.ceiling = PoolOptions::kMaxThreads,
                                 .first = &task,
                                 .stack_size = deep ? kSpareStackBytes : 0});
  if (!started.ok()) pool_.executor.Report(started.status());
  if (!started.value_or(false)) return {};
  pool_.StartThreadsForQueuedTasks();
  return stand_in;
}

}  // namespace drover::internal
