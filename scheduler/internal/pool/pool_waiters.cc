// PoolCore: tasks that leave the queue out of turn, because a worker waits for
// them or they are cancelled, and the threads that work in a worker's place.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/pool/worker_indices.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

void PoolCore::RunAwaited(FutureCore& future) {
  Dequeued entry = Dequeued::Claim(Ref<FutureCore>::Share(&future), this);
  if (entry.kind == Dequeued::Kind::kStale) return;
  Worker& worker = *this_worker;
  // It takes no thread but its waiter's, so from here on it needs no room.
  if (std::exchange(entry.takes_room, false)) {
    if (entry.kind == Dequeued::Kind::kResumed) {
      ReleaseResumption(worker);
    } else {
      worker.local_balance.Add(1);
      Release(worker, /*local=*/false);
    }
  }
  // The task has an allowance of its own, and gives one back to its waiter.
  const int over_bound = std::exchange(worker.over_bound, 0);
  if (entry.kind == Dequeued::Kind::kClaimed) {
    // It is not shed, since somebody is waiting for it and it takes no thread.
    RunClaimed(worker, *entry.future.release(), /*local=*/true, {});
  } else {
    RunDequeued(worker, std::move(entry), {});
  }
  worker.over_bound = std::max(over_bound - 1, 0);
  if (TryRemoveStaleEntries(++worker.stale_entries)) worker.stale_entries = 0;
}

void PoolCore::RemoveCancelled(FutureCore& task) {
  if (fork_detector_.forked()) return;
  if (const auto before = task.word().Dequeue(this, /*claim=*/false)) {
    ReleaseDead(counters_.cancelled, before->takes_room());
  }
}

// For a task that will never run, and whose entry stays in its queue.
void PoolCore::ReleaseDead(Atomic<int64_t>& counter, bool takes_room) {
  ++counter;
  if (takes_room) {
    ReleaseUnrun();
  } else {
    ++counters_.drained_locally;
  }
  if (TryRemoveStaleEntries(++counters_.stale_entries)) {
    counters_.stale_entries = 0;
  }
}

// Workers drop stale entries as they reach them, but all may be inside long
// tasks. Clearing out only after as many as there are live entries keeps the
// cost of each constant.
bool PoolCore::TryRemoveStaleEntries(int64_t stale) {
  constexpr int64_t kBatch = 256;
  if (stale <= 0 || stale % kBatch != 0) return false;
  const int64_t live = CountUnfinished() + CountHolds();
  if (stale < live) return false;
  ForEachRunQueue([limit = live + 2 * stale](RunQueue& run_queue) {
    run_queue.RemoveStaleEntries(limit);
  });
  return true;
}

// The first task of a spare thread.
class PoolCore::StandIn final : public FutureCore {
 public:
  StandIn(PoolCore& pool, FutureCore& awaited)
      : pool_(pool), awaited_(Ref<FutureCore>::Share(&awaited)) {}

  RunResult Run(ExecutorCore* /*host*/, bool /*counted*/) override {
    {
      const RunScope scope(this, &pool_);
      const WaitScope as_its_waiter;
      pool_.RunAwaited(*awaited_);
    }
    Settle({});
    return RunResult::kNotCounted;
  }

 private:
  // The pool has a thread too many from here on, and the first to be free goes.
  void Unlink() override {
    awaited_ = {};
    pool_.live_options_.RemoveStandIn();
    pool_.StartThreadsForQueuedTasks();
  }

  PoolCore& pool_;
  Ref<FutureCore> awaited_;
};

Ref<FutureCore> PoolCore::RunOnSpareThread(FutureCore& future,
                                           SpareReason reason) {
  // A worker whose stack is deep does nothing until the task has run, and has
  // no other way to run it. So its spare thread does not count against the cap.
  const bool deep = reason == SpareReason::kStackIsDeep;
  if (serial()) return {};
  if (!live_options_.TryAddStandIn(/*capped=*/!deep)) {
    ++counters_.spares_denied;
    return {};
  }
  auto stand_in = Ref<FutureCore>::Adopt(new StandIn(*this, future));
  stand_in->Abandon();  // The waiter only watches it, and may leave first.
  Task task = TaskAccess::ForFuture(stand_in.get());
  const absl::StatusOr<bool> started =
      threads_.StartThread({.ceiling = PoolOptions::kMaxThreads,
                            .first = &task,
                            .stack_size = deep ? kSpareStackBytes : 0});
  if (!started.ok()) Report(started.status());
  if (!started.value_or(false)) return {};
  StartThreadsForQueuedTasks();
  return stand_in;
}

absl::Status PoolCore::RunAsGuest(absl::FunctionRef<absl::Status()> run) {
  if (!accepting())
    return fork_detector_.forked() ? ForkedError() : closed_error_;
  const auto keep_alive = Ref<PoolCore>::Share(this);
  // A loop in the body of another keeps the index that the thread has.
  if (indices_.HasLease()) return run();
  // The workers prefer the low indices, from zero up.
  const WorkerIndices::Lease index(indices_, parallelism() - 1);
  return run();
}

}  // namespace drover::internal
