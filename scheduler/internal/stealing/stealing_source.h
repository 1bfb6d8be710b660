#ifndef DROVER_SCHEDULER_INTERNAL_STEALING_STEALING_SOURCE_H_
#define DROVER_SCHEDULER_INTERNAL_STEALING_STEALING_SOURCE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "drover/runtime/internal/os/topology.h"
#include "drover/scheduler/internal/pool/pool_runner.h"
#include "drover/scheduler/internal/pool/pool_shared.h"
#include "drover/scheduler/internal/pool/work_source.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {

// Gives each worker a run queue for its own submissions and a deque for its
// forks, and has an idle worker take from the others'. Neither passes
// Admission, so that path writes nothing that all workers share.
class StealingSource final : public WorkSource {
 public:
  StealingSource(PoolShared& pool, PoolRunner& runner)
      : pool_(pool), runner_(runner) {}

  bool RunNext(Worker& worker) override;
  bool HasWork() const override;
  bool HasWorkWhileAsleep() const override;
  int64_t CountWanted() const override;
  bool HasWorkBesides(const Worker& other) const override;
  bool HasWorkFor(const Worker& worker) const override;

  std::unique_ptr<Worker> NewWorker() override;
  void OnThreadStart(Worker& worker) override;
  void OnThreadExit(Worker& worker) override;

 private:
  struct StealingWorker;

  bool SharedQueueIsMoreUrgent(const StealingWorker& self, int64_t step) const;
  bool RunOwnWithForks(StealingWorker& self, int64_t step);
  StealingWorker& NextAfter(const Worker& worker) const;
  CpuPlace Locate(StealingWorker& self) const;
  bool StealFromAny(StealingWorker& self);
  bool StealFromStuck(StealingWorker& self);
  bool StealFrom(StealingWorker& self, StealingWorker& victim);
  bool StealTasks(StealingWorker& self, StealingWorker& victim);

  PoolShared& pool_;
  PoolRunner& runner_;
  // Null for a pool that never gives a thief a choice of victims.
  const std::vector<CpuPlace>* const places_ = pool_.options.limits().max > 2
                                                   ? &CpuPlaces()
                                                   : nullptr;
  // Whether the shared queue may hold tasks that should not wait for their
  // share.
  const bool may_be_urgent_ =
      pool_.traits.has_timers ||
      pool_.run_queue.queue().order() != TaskQueue::Order::kFifo;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_STEALING_STEALING_SOURCE_H_
