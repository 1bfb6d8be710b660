// How an executor keeps track of the jobs that have started and are not in one
// of its threads: suspended coroutines, tasks that wait for the future that
// they returned, and whatever else a drain has to wait for.
//
// A job is listed when it first suspends, and stays listed until it ends or
// moves to another executor. So a resumption touches no list and no count. A
// pool has a list for each worker, so that workers share no lock.
//
// Each list also counts its holds. A job has a hold from the moment it is
// listed until its future is ready, or until a worker of its pool takes the
// hold's place: see JobEnd.
//
// Invariant: while a list has a hold, its executor has not terminated and, if
// it is a pool, has a thread.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_JOB_LIST_H_
#define DROVER_RUNTIME_INTERNAL_TASK_JOB_LIST_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/locked_count.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/pool_stats.h"

namespace drover::internal {

class FutureCore;

// The jobs that are in an executor's statistics.
struct JobCounts {
  // Adds the counts to `stats`. Every unfinished job is added to
  // `stats.suspended`, even one that is running now.
  void AddTo(PoolStats& stats) const;

  void CountCompleted(bool succeeded) {
    if (!succeeded) ++failed;
    ++completed;
  }

  Atomic<int64_t> started{0};
  Atomic<int64_t> completed{0};
  Atomic<int64_t> failed{0};
};

// A job's entry in a JobList. Only the thread that is running or ending the job
// may use it.
class JobRecord : public ListLink<JobRecord> {
 public:
  explicit JobRecord(FutureCore& future) : future_(future) {}

  bool listed() const { return list_ != nullptr; }
  FutureCore& future() const { return future_; }

  // Whether it is a job of its own in some executor's statistics.
  bool counted() const { return counted_; }

  // Lists the job on `executor`, and cancels it if ShutdownNow has been called.
  absl::Status Register(ExecutorCore& executor, bool counted);

  // These three are for ExecutorCore::AddJob. An executor that may be destroyed
  // while it has jobs has each of them keep it alive.
  void CountIn(JobCounts& counts) {
    counts_ = &counts;
    ++counts.started;
  }
  void KeepAlive(ExecutorCore& executor) {
    kept_alive_ = Ref<ExecutorCore>::Share(&executor);
  }
  void MarkTraced() { traced_ = true; }

 private:
  friend class Hold;
  friend class JobEnd;
  friend class JobList;

  FutureCore& future_;
  JobList* list_ = nullptr;
  JobCounts* counts_ = nullptr;  // Null if the job is not counted.
  Ref<ExecutorCore> kept_alive_;
  bool traced_ = false;

  // These change only while the job is not listed, so the list's lock is enough
  // to read them. `since_` is when it first suspended, by JobClock.
  bool counted_ = false;
  bool real_time_ = false;
  Nanos since_ = kNever;
};

// A copy of what a JobRecord says.
struct ListedJob {
  Ref<FutureCore> future;
  bool counted;
  Nanos age;
};

// The listed jobs of an executor, or of one worker of a pool. Thread-safe.
class JobList {
 public:
  // `of_worker` says that this is the list of a pool's worker.
  explicit JobList(ExecutorCore& executor, bool of_worker = false)
      : executor_(executor), of_worker_(of_worker) {}

  // Lists `job`, and gives it a hold.
  void Add(JobRecord& job) {
    job.list_ = this;
    LockedCount::Lock holds(holds_);
    ++holds.value;
    jobs_.PushBack(job);
  }

  // Adds the futures of the listed jobs to `futures`, until its size is
  // `limit`.
  void Collect(RecycledVector<Ref<FutureCore>>& futures,
               size_t limit = SIZE_MAX) const;

  // Adds the listed jobs to `jobs`.
  void Collect(std::vector<ListedJob>& jobs) const;

  // The age of the oldest job that is counted, or zero.
  Nanos OldestAge() const;

  // The count is sequentially consistent, so that a pool can sleep until it is
  // zero without missing the wake-up.
  int64_t holds() const { return holds_.Load(); }
  // Returns whether that was the last hold.
  bool DropHold() {
    LockedCount::Lock holds(holds_);
    return --holds.value == 0;
  }

  JobCounts& counts() { return counts_; }
  const JobCounts& counts() const { return counts_; }

 private:
  friend class Hold;
  friend class JobEnd;

  ExecutorCore& executor_;
  const bool of_worker_;
  JobCounts counts_;
  mutable LockedCount holds_;  // Its lock guards `jobs_`.
  IntrusiveList<JobRecord> jobs_;
};

// Takes a job that is ending or moving off its list, and keeps its hold for as
// long as this object lives. It does nothing for a job that is not listed.
class Hold {
 public:
  explicit Hold(JobRecord& job);
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold();

  // Counts the job as completed. Call this before the future is ready, so that
  // whoever has waited for the job finds it in the statistics.
  void CountCompleted(bool succeeded);

  // Lists the job again as it was, after a move that failed.
  void Restore(JobRecord& job);

  // Whether this thread has a hold on `executor`. If so, it would wait for ever
  // for that executor to terminate.
  static bool OnThisThread(const ExecutorCore& executor);

 private:
  JobList* const list_;
  JobCounts* counts_;
  const Ref<ExecutorCore> kept_alive_;
  const Hold* const outer_;
  bool restored_ = false;  // Whether the job has its hold back.
};

// A Hold for a job that is ending. A worker keeps its own pool alive, so there
// it needs no hold, and the job leaves its list under one lock instead of two.
class JobEnd {
 public:
  explicit JobEnd(JobRecord& job) : job_(job) {
    const JobList* const list = job.list_;
    if (list != nullptr &&
        (!list->of_worker_ || job.kept_alive_ || job.traced_ ||
         &list->executor_ != this_thread.executor)) {
      hold_.emplace(job);
      this_thread.completing = nullptr;  // Dropping a hold may run users' code.
    }
  }

  // As in Hold. It must be called, once.
  void CountCompleted(bool succeeded);

 private:
  JobRecord& job_;
  std::optional<Hold> hold_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_JOB_LIST_H_
