#ifndef DROVER_SCHEDULER_INTERNAL_STEALING_STEALING_CORE_H_
#define DROVER_SCHEDULER_INTERNAL_STEALING_STEALING_CORE_H_

#include <cstdint>
#include <memory>

#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {

// A pool in which each worker has a run queue for its own submissions and a
// deque for its forks, and an idle worker takes from the others'. Neither
// passes admission, so that path writes nothing that all workers share.
class StealingCore final : public PoolCore {
 public:
  using PoolCore::PoolCore;

 private:
  struct StealingWorker;

  std::unique_ptr<Worker> NewWorker() override;
  void Work(Worker& worker) override;
  bool RunNext(Worker& worker) override;
  bool HasWork() const override;

  bool OutsidersAreMoreUrgent(const StealingWorker& self, int64_t step) const;
  StealingWorker& NextAfter(const Worker& worker) const;
  bool StealFromAny(StealingWorker& self);
  bool StealFromStuck(StealingWorker& self);
  bool StealFrom(StealingWorker& self, StealingWorker& victim);
  bool StealTasks(StealingWorker& self, StealingWorker& victim);

  const bool ranks_ = run_queue_.queue().ranks();
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_STEALING_STEALING_CORE_H_
