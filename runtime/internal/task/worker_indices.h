// The numbers that Executor::WorkerIndex gives.
//
// A pool may have more threads at work than indices: a spare thread runs a task
// for a worker that waits, and a loop's caller works beside the workers. So an
// index belongs to no thread. It is taken when a task first asks for it, and is
// free again when that task ends. A task that never asks costs nothing.
//
// Invariant: an index has at most one holder, who sees what earlier ones did.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_WORKER_INDICES_H_
#define DROVER_RUNTIME_INTERNAL_TASK_WORKER_INDICES_H_

#include <deque>
#include <optional>

#include "absl/functional/function_ref.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/internal/task/wait_graph.h"

namespace drover::internal {

class WorkerIndices {
  struct Slot;

 public:
  // While a Lease exists, its thread may take one of the pool's indices.
  class Lease final : public IndexLease {
   public:
    // The thread gets the index `preferred` whenever that is free, so that a
    // worker's scratch space stays in its cache.
    Lease(WorkerIndices& indices, int preferred)
        : IndexLease(indices.pool_), indices_(indices), preferred_(preferred) {}
    ~Lease() { Release(); }

    // Frees the index, if one was taken. Called at the end of each task.
    void Release() {
      if (taken_) [[unlikely]] {
        Lend();
        taken_ = lent_ = false;
      }
    }

   private:
    friend class WorkerIndices;

    int Take();
    void Lend() override;
    void Reclaim() override;

    WorkerIndices& indices_;
    const int preferred_;
    Slot* slot_ = nullptr;  // The slot that this lease took last.
    bool taken_ = false;
    bool lent_ = false;  // Can be true only while `taken_` is.
  };

  // Every index is below `limit`, which may rise.
  WorkerIndices(const ExecutorCore& pool, const Atomic<int>& limit)
      : pool_(pool), limit_(limit) {}

  // The calling thread's index, if it has a lease. Waits for one to be free.
  std::optional<int> Get();

  bool HasLease() const { return FindLease() != nullptr; }

  // To be called when the limit may have risen.
  void OnLimitRaised() { freed_.NotifyAll(); }

 private:
  struct alignas(kFalseSharingRange) Slot {
    explicit Slot(int number) : index(number) {}
    bool TryTake();

    const int index;
    Atomic<const ThreadContext*> holder{nullptr};
  };

  Lease* FindLease() const;
  Slot* TryTakeAny(int preferred);
  void AwaitFreed(absl::FunctionRef<bool()> try_take);

  const ExecutorCore& pool_;
  const Atomic<int>& limit_;
  EventCount freed_;
  Mutex mutex_;
  std::deque<Slot> slots_;  // Grows under `mutex_`. Its items never move.
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_WORKER_INDICES_H_
