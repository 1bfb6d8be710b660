// The executor that MakeExecutor gives.
//
// Each task is marked as queued here, as on any executor, so that a waiter or a
// canceller can take it out of turn. The backend gets an Entry that stands for
// the task, and that runs it as a worker of this executor would.
//
// A backend that is full may refuse an entry that must not be refused: that of
// a resumption or of a posted task. Such entries wait in the backlog, which is
// offered to the backend again whenever one of this executor's entries runs.
// But the backend may be full of other work, and does not say when it has room.
// If none of our entries is there, a thread keeps offering the backlog.
//
// Invariant: while the backlog has entries, a thread is in Flush, or the
// backend has one of our entries, or the retrying thread is running.

#ifndef DROVER_RUNTIME_INTERNAL_BACKEND_BACKEND_CORE_H_
#define DROVER_RUNTIME_INTERNAL_BACKEND_BACKEND_CORE_H_

#include <cstdint>
#include <list>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/executor_backend.h"
#include "drover/runtime/internal/base/error_log.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/threadless_executor.h"
#include "drover/runtime/internal/task/wait_graph.h"
#include "drover/runtime/internal/task/worker_indices.h"
#include "drover/runtime/task.h"

namespace drover::internal {

class BackendCore final : public ThreadlessExecutor {
 public:
  BackendCore(std::shared_ptr<ExecutorBackend> backend, int parallelism,
              BackendOptions options);
  ~BackendCore() override;

  absl::Status Submit(Task& task, SubmitMode mode) override;
  bool accepting() const override { return true; }
  void RemoveCancelled(FutureCore& task) override;
  bool takes_guests() const override { return !serial(); }
  absl::Status RunAsGuest(absl::FunctionRef<absl::Status()> run) override;

  absl::Status AddJob(JobRecord& job, bool counted) override;
  void Resume(FutureCore& job) override;
  void ReleaseHold(JobList& list) override;
  void ForEachJobList(
      absl::FunctionRef<void(const JobList&)> visit) const override {
    visit(jobs_);
  }

  WaitBoard* wait_board() override;
  Ref<FutureCore> RunOnSpareThread(FutureCore& future,
                                   SpareReason reason) override;

  void Report(const absl::Status& error) override;
  PoolState state() const override { return PoolState::kRunning; }
  std::optional<int> WorkerIndex() override;
  int parallelism() const override { return parallelism_; }
  bool has_backend() const override { return true; }

 private:
  class Entry;

  // Gives the backend an entry for `task`, which is marked as queued. If that
  // is refused, `task` is as it was.
  absl::Status Offer(Task& task);

  // Offer for a task that may only be refused because the backend has ended.
  absl::Status OfferOrKeep(Task& task);

  void RunEntry(Task& task);
  void DropEntry(Task& task, const absl::Status& reason);
  void OnEntryLeft();

  void Flush();
  void StartRetrying();
  void RetryUntilFlushed();

  std::shared_ptr<ExecutorBackend> backend_;
  const Atomic<int> parallelism_;  // Atomic only because WorkerIndices asks.
  const BackendOptions options_;
  ErrorLog log_;
  JobList jobs_{*this};
  WorkerIndices indices_{*this, parallelism_};

  // Null until a thread waits. Every wait in the process looks at every board,
  // and a server may have one of these executors for each connection.
  Atomic<WaitBoard*> board_{nullptr};

  // Guarded by `mutex_`.
  std::list<Task> backlog_;
  // The entries that are queued in the backend, or are being offered to it.
  int64_t entries_ = 0;
  bool flushing_ = false;
  bool retrying_ = false;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BACKEND_BACKEND_CORE_H_
