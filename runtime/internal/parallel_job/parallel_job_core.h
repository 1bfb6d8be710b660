// The future of a ParallelJob's work.
//
// A lane is a resumable future, like a coroutine, each of whose runs is one
// call of Work. Lanes are made when they are first needed, and are then reused.
// This future depends on them and on its children, so a waiter finds both.
//
// The task that was admitted for the job runs the first lane itself. If that
// lane were queued, the work would wait a second time, where no deadline and no
// shedding could reach it.
//
// Invariant: `wake_pending_` is set only while every lane that the job may have
// is active, and a lane that finds it set runs again instead of going idle. The
// job ends when the last lane goes idle and there is no child. A child's end
// wakes a lane, so the job always ends on its executor.

#ifndef DROVER_RUNTIME_INTERNAL_PARALLEL_JOB_PARALLEL_JOB_CORE_H_
#define DROVER_RUNTIME_INTERNAL_PARALLEL_JOB_PARALLEL_JOB_CORE_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/base/stop_token.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/parallel_job/child.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/job_list.h"

namespace drover::extension {
class ParallelJob;
}  // namespace drover::extension

namespace drover::internal {

class TimeSlice {
 public:
  explicit TimeSlice(bool real_time)
      : end_(real_time ? CoarseNow() + kLength : 0) {}

  bool ended() const { return CoarseNow() >= end_; }

 private:
  // The coarse clock's tick, of up to 16 ms, may make a slice longer.
  static constexpr Nanos kLength = 1'000'000;

  Nanos end_;
};

// ParallelJob documents the members that it has too.
class ParallelJobCore final : public FutureCore {
 public:
  // The base of the task that calls Launch. That task returns the job's future
  // only after the first lane's run, so until then this shows the future to
  // cancellers and waiters.
  class AdmittedTask : public FutureCore {
   public:
    bool ListDependencies(Dependencies& dependencies,
                          uint64_t& /*cursor*/) override {
      work_.AddTo(dependencies);
      return false;
    }

    void ListInputsToCancel(Inputs& inputs, CancelMode /*mode*/) override {
      work_.AddTo(inputs);
    }

   private:
    friend class ParallelJobCore;

    InputSlot work_;
  };

  // Starts `job` on `executor`, from its AdmittedTask. Returns the reader's
  // reference.
  static FutureCore* Launch(extension::ParallelJob& job, ExecutorCore& executor,
                            int parallelism);

  void Wake() {
    // The lane that clears the flag afterwards takes the caller's lock, or
    // reads its LockedCount. So either it finds the caller's work, or this load
    // sees the flag clear.
    if (!wake_pending_.load(std::memory_order_seq_cst)) WakeLane(Lock(lock_));
  }

  // Takes ownership of `child`. The caller must be in a lane.
  void Await(Child& child);
  void OnChildEnded(Child& child);

  void RecordError(absl::Status error);
  void Stop();
  // ShutdownNow cancels jobs one by one, and may reach a child before this job.
  bool stopped() const {
    return stopped_.load(std::memory_order_relaxed) || executor_.halted();
  }
  std::stop_token stop_token() const { return stop_source_.get_token(); }

  int parallelism() const { return parallelism_; }
  Nanos Clock() const { return executor_.Clock(); }
  TimeSlice BeginTimeSlice() const { return TimeSlice(real_time_); }

  bool ListDependencies(Dependencies& dependencies, uint64_t& cursor) override;
  void ListInputsToCancel(Inputs& inputs, CancelMode mode) override;
  Description Describe() override {
    return {.what = "a graph or a pipeline",
            .stands_for_job = in_task_.load(std::memory_order_relaxed)};
  }

 private:
  class Lane;
  using Lock = std::unique_lock<SpinLock>;

  ParallelJobCore(extension::ParallelJob& job, ExecutorCore& executor,
                  int parallelism);
  ~ParallelJobCore() override;

  void RequestStop() override { stop_source_.request_stop(); }

  Lane* ActivateLane(Lock lock);
  void WakeLane(Lock lock);
  void RunInTask(Lane& first);
  void RunLane(int index);
  bool AwaitWake();
  void OnLaneEnded(Lane& lane);
  void RunInContext(absl::FunctionRef<void()> step);
  void StopIfFailed(absl::Status status);
  void End();

  // These two are valid until this future is ready.
  extension::ParallelJob& job_;
  AdmittedTask& task_;
  ExecutorCore& executor_;  // The hold of `record_` keeps it alive.
  const int parallelism_;
  const bool real_time_;
  std::stop_source stop_source_;
  JobRecord record_{*this};

  Atomic<bool> stopped_{false};
  Atomic<bool> in_task_{false};  // Whether RunInTask is under way.
  // This is written under `lock_`.
  alignas(kCacheLine) Atomic<bool> wake_pending_{false};

  alignas(kCacheLine) SpinLock lock_;
  // This is set from the end of Start until the last lane is idle.
  bool may_wake_ = false;
  IntrusiveList<JobPart> lanes_;
  IntrusiveList<JobPart> children_;
  uint64_t parts_added_ = 0;
  std::vector<Lane*> idle_lanes_;
  Atomic<int> active_lanes_{0};  // Queued or running. Written under `lock_`.
  absl::Status error_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_PARALLEL_JOB_PARALLEL_JOB_CORE_H_
