// A pool's threads: starting them, retiring them, and knowing when they are
// all gone.
//
// A thread counts in the Admission only once it exists, so no task is ever
// accepted on the strength of a thread that then fails to start.
//
// A thread that exits joins the one that exited before it, and the pool's
// destructor joins the last. A thread offers itself to be joined only once it
// has nobody left to join: otherwise they would end one by one in a chain,
// which grows without bound if threads are started faster than that.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_WORKER_THREADS_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_WORKER_THREADS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/runtime/thread.h"
#include "drover/scheduler/internal/config/erased_policies.h"
#include "drover/scheduler/internal/pool/admission.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "drover/scheduler/internal/pool/quiescence.h"
#include "drover/scheduler/internal/pool/worker.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

class WorkerThreads {
 public:
  // What the threads need of their pool.
  class Delegate : public ExecutorCore {
   public:
    virtual std::unique_ptr<Worker> NewWorker() = 0;

    // Called for each new thread before it runs, on the thread that starts it.
    virtual void OnThreadAdded() = 0;

    // Called on the new thread before any code of the user's, which may wait.
    virtual void OnThreadStarted() = 0;

    // Runs tasks until the worker has retired.
    virtual void Work(Worker& worker) = 0;

   protected:
    using ExecutorCore::ExecutorCore;
  };

  // Takes the threads' attributes from `options` and the calling thread.
  WorkerThreads(Delegate& delegate, const ErasedPolicies& policies,
                const PoolOptions& options, Admission& admission, IdleSet& idle,
                Quiescence& quiescence);
  ~WorkerThreads();

  struct StartRequest {
    int ceiling;  // On the threads that exist or are being started.
    // A closed pool starts threads only for work that it has already accepted.
    bool from_own_worker = true;
    // Only if more admitted tasks are waiting than threads are being started.
    bool if_tasks_wait = false;
    Task* first = nullptr;  // Is admitted with the thread, and runs on it.
    size_t stack_size = 0;  // The least that will do; 0 for the pool's own.
  };

  // Starts a thread if the request allows, and returns whether it did.
  absl::StatusOr<bool> StartThread(StartRequest request);

  // Returns once the threads that are being started count or have failed.
  void AwaitStarts();

  // Stops counting the calling thread, if `allowed`.
  bool TryRetire(absl::FunctionRef<bool(const PoolCounts&)> allowed);

  // Has the idle set ask for a new thread while there are fewer threads than
  // this.
  void StartOnDemandUpTo(int threads);

  // Closes the admission. After a `halt` not even the pool's own workers can
  // have a thread started.
  void Close(bool halt);

  PoolState state() const { return state_.load(std::memory_order_seq_cst); }
  bool halted() const { return halted_.load(std::memory_order_seq_cst); }

  // Waits until the state is no longer `seen`, or until `deadline`.
  void AwaitStateChange(PoolState seen, Nanos deadline);

  // Whether a thread has been started that has yet to look for work.
  bool any_starting() const { return starting_ > 0; }

  // After termination: waits for the threads themselves to end.
  void Join();

  // Whether the calling thread is one of these, even if only running a hook or
  // a thread_local destructor.
  bool OwnsThisThread() const;

  // Every worker there has been, newest first, linked by `next`.
  Worker* workers() const { return workers_.load(std::memory_order_seq_cst); }

  // These two are on no cache line that a submission writes.
  int count() const { return threads_.load(std::memory_order_seq_cst); }
  int peak_threads() const { return peak_.load(std::memory_order_relaxed); }

  int64_t threads_started() const { return started_.load(); }
  bool started_while_draining() const { return started_while_draining_.load(); }
  const std::vector<int>& affinity() const { return spec_.affinity; }

 private:
  void ThreadMain(Worker& worker, const absl::Status& setup);
  void RunHook(const std::function<void()>& hook);

  // These need `mutex_`.
  bool Accepts(bool from_own_worker) const;
  int TakeIndex();
  void AddUnusedWorker();
  Worker& TakeUnusedWorker();
  void RecycleWorker(Worker& worker);
  void CountThreads(int change);
  void UpdateCanStartThread();

  // Never reset: a thread belongs to its pool to its very end.
  DROVER_VISIBLE static inline constinit thread_local const WorkerThreads*
      owner_ = nullptr;

  Delegate& delegate_;
  const ErasedPolicies& policies_;
  const ThreadOptions& options_;
  const ThreadSpec spec_;
  Admission& admission_;
  IdleSet& idle_;
  Quiescence& quiescence_;

  Atomic<Worker*> workers_{nullptr};
  Atomic<PoolState> state_{PoolState::kRunning};
  Atomic<bool> halted_{false};
  Atomic<bool> started_while_draining_{false};
  Atomic<int> threads_{0};
  Atomic<int> peak_{0};
  Atomic<int64_t> started_{0};
  Atomic<int> creating_{0};  // Being started, and not yet in `threads_`.
  Atomic<int> starting_{0};  // Started, and not yet in Work.
  EventCount changed_;       // `creating_` fell, or the state changed.

  Mutex mutex_;  // Guards the rest, and writes to the atomics above.
  Worker* unused_ = nullptr;
  // Workers with a thread that is starting, live or exiting.
  int occupied_ = 0;
  int on_demand_ = 0;
  int next_number_ = 0;
  std::vector<bool> index_taken_;
  std::optional<Thread> last_exited_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_WORKER_THREADS_H_
