#ifndef DROVER_SCHEDULER_INTERNAL_MANUAL_MANUAL_CORE_H_
#define DROVER_SCHEDULER_INTERNAL_MANUAL_MANUAL_CORE_H_

#include <cstdint>
#include <deque>
#include <random>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/error_log.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/threadless_executor.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/timers/timer_queue.h"
#include "drover/scheduler/manual_executor.h"

namespace drover::internal {

// The executor behind a ManualExecutor: a list of tasks, and timers on a clock
// that moves only when it is told to.
class ManualCore final : public ThreadlessExecutor,
                         private TimerQueue::Delegate {
 public:
  explicit ManualCore(ManualOptions options);

  TimerQueue& timers() { return timers_; }

  // See ManualExecutor for these. Close is its destructor.
  int64_t AdvanceBy(Nanos duration);
  void Close();

  absl::Status Submit(Task& task, SubmitMode mode) override;
  bool accepting() const override;

  absl::Status AddJob(JobRecord& job, bool counted) override;
  void Resume(FutureCore& job) override;
  void ReleaseHold(JobList& list) override;
  void ForEachJobList(
      absl::FunctionRef<void(const JobList&)> visit) const override {
    visit(jobs_);
  }

  Nanos PollDelayed(FutureCore& future) override;
  Ref<FutureCore> RunOnSpareThread(FutureCore& future,
                                   SpareReason reason) override;

  Nanos Clock() const override { return now_; }
  absl::Time WallClock() const override {
    return options_.start + absl::Nanoseconds(Clock());
  }
  bool real_time() const override { return false; }
  bool TryReach(Nanos time) override;

  void Report(const absl::Status& error) override;
  PoolStats Stats() const override;
  PoolState state() const override { return state_; }

 private:
  Nanos Jitter(Nanos most) override;
  void OnNotArmed(Task& timer) override;
  void OnInvalid(Timer& timer, absl::string_view problem) override;

  void Drain();

  // Gives an empty task once there is nothing to run by `end`, which is then
  // the time.
  Task NextTask(Nanos end);

  // These need `mutex_`, which is taken before the lock of `timers_`.
  void Push(Task& task);
  void QueueDueTimers();

  const ManualOptions options_;
  Atomic<PoolState> state_{PoolState::kRunning};
  Atomic<int> advancing_{0};  // Calls of AdvanceBy that are under way.
  ErrorLog log_;
  JobList jobs_{*this};
  EventCount changed_;   // A task was queued, or the last job has ended.
  ExecutorCore* older_;  // The one that its thread made before it.
  TimerQueue timers_{*this, *this, /*fork_detector=*/nullptr};

  // Written under `mutex_`.
  Atomic<Nanos> now_{0};
  std::deque<Task> tasks_;
  std::mt19937_64 random_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MANUAL_MANUAL_CORE_H_
