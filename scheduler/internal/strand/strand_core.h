// The executor behind a Strand.
//
// A strand runs its tasks inside one job of the executor under it, its turn.
// The turn runs a few tasks at a time and is then resumed, as a coroutine is,
// until no task is left. A task that finds the strand idle first has to get the
// turn admitted, by a task that meets that executor's policy. A job that
// resumes needs no admission.
//
// Invariant: while the strand is busy, exactly one of these holds: its
// admission is with the executor, or its turn is queued or running. Only a busy
// strand has tasks.

#ifndef DROVER_SCHEDULER_INTERNAL_STRAND_STRAND_CORE_H_
#define DROVER_SCHEDULER_INTERNAL_STRAND_STRAND_CORE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <stop_token>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/task/deadline_index.h"
#include "drover/runtime/internal/task/threadless_executor.h"
#include "drover/runtime/task_info.h"
#include "drover/scheduler/internal/pool/fork_detector.h"

namespace drover::internal {

class StrandCore final : public ThreadlessExecutor {
 public:
  StrandCore(ExecutorCore& under, int64_t capacity, const TaskInfo& info);
  ~StrandCore() override;

  absl::Status Submit(Task& task, SubmitMode mode) override;
  bool accepting() const override { return under_->accepting(); }
  void RemoveCancelled(FutureCore& task) override;

  absl::Status AddJob(JobRecord& job, bool counted) override;
  void Resume(FutureCore& job) override;
  void ForEachJobList(
      absl::FunctionRef<void(const JobList&)> visit) const override {
    under_->ForEachJobList(visit);
  }
  FutureCore* outer_job() override;

  void Report(const absl::Status& error) override;
  Nanos Clock() const override { return under_->Clock(); }
  absl::Time WallClock() const override { return under_->WallClock(); }
  bool real_time() const override { return under_->real_time(); }
  PoolState state() const override { return under_->state(); }
  const std::stop_token& stop_token() const override {
    return under_->stop_token();
  }

 private:
  class AdmissionTask;
  class Turn;

  bool Accepts(SubmitMode mode) const;
  void RemoveExpired();
  void NoteStaleEntry();

  absl::Status SeekAdmission(Task& first, SubmitMode mode,
                             std::unique_lock<Mutex>& lock);
  absl::Status ReserveWhileSubmitting(std::unique_lock<Mutex>& lock);
  bool Withdraw(Task& first, const AdmissionTask& admission);
  void OnAdmissionFailed(const Outcome& reason);
  bool TryStartTurn();
  void RunTasks();
  void YieldOrEndTurn();
  void HandBackTasks(std::vector<Task>& tasks);

  void FailAllTasks(const Outcome& reason);
  void FailTasks(std::deque<Task> tasks, const Outcome& reason);

  // These need `mutex_`. A busy strand holds a reference to itself.
  void Push(Task& task);
  Task Pop();
  void BecomeBusy();
  Ref<StrandCore> BecomeIdle();
  std::deque<Task> TakeTasksIf(absl::FunctionRef<bool(const Task&)> wanted);

  const Ref<ExecutorCore> under_;
  const int64_t capacity_;
  const ProcessForkDetector fork_detector_;
  const Ref<Turn> turn_;
  DeadlineIndex deadlines_{*this};

  // The rest is guarded by `mutex_`.
  std::deque<Task> tasks_;
  // The stale entries that were left in `tasks_` since it was last cleared out.
  size_t stale_entries_ = 0;
  // The admission that the first task asked for, for as long as that task is in
  // the list.
  const AdmissionTask* front_awaits_ = nullptr;
  // The admission that a thread is submitting now, if any.
  AdmissionTask* being_submitted_ = nullptr;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_STRAND_STRAND_CORE_H_
