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

#ifndef DROVER_SCHEDULER_INTERNAL_CREW_H_
#define DROVER_SCHEDULER_INTERNAL_CREW_H_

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
#include "drover/runtime/internal/event_count.h"
#include "drover/runtime/internal/idle_set.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/runtime/thread.h"
#include "drover/scheduler/internal/admission.h"
#include "drover/scheduler/internal/blueprint.h"
#include "drover/scheduler/internal/worker.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {

// The pool, as its crew sees it.
class Employer : public ExecutorCore {
 public:
  virtual std::unique_ptr<Worker> NewWorker() = 0;

  // Runs tasks until the worker has retired.
  virtual void Work(Worker& worker) = 0;

 protected:
  using ExecutorCore::ExecutorCore;
};

class Crew {
 public:
  // Takes the threads' attributes from `options` and the calling thread.
  Crew(Employer& employer, const Blueprint& blueprint,
       const PoolOptions& options, Admission& admission, IdleSet& idle);
  ~Crew();

  struct Opening {
    int ceiling;  // On the threads that exist or are being started.
    // A closed pool starts threads only for work that it has already accepted.
    bool insider = true;
    // Only if more admitted tasks are waiting than threads are being started.
    bool if_tasks_wait = false;
    Task* first = nullptr;  // Is admitted with the thread, and runs on it.
    size_t stack_size = 0;  // The least that will do; 0 for the pool's own.
  };

  // Starts a thread if the opening allows, and returns whether it did.
  absl::StatusOr<bool> Hire(Opening opening);

  // Returns once the threads that are being started count or have failed.
  void AwaitHires();

  // Stops counting the calling thread, if `allowed`.
  bool TryRetire(absl::FunctionRef<bool(const Census&)> allowed);

  // Has the idle set report a vacancy while there are fewer threads than this.
  void HireOnDemandUpTo(int threads);

  // Closes the admission. After a `halt` not even insiders get a thread.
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
  int threads() const { return threads_.load(std::memory_order_seq_cst); }
  int peak_threads() const { return peak_.load(std::memory_order_relaxed); }

  int64_t threads_started() const { return started_.load(); }
  bool hired_while_draining() const { return hired_while_draining_.load(); }
  const std::vector<int>& affinity() const { return spec_.affinity; }

 private:
  void ThreadMain(Worker& worker, const absl::Status& setup);
  void RunHook(const std::function<void()>& hook);

  // These need `mutex_`.
  bool Accepts(bool insider) const;
  int TakeIndex();
  void AddVacantWorker();
  Worker& TakeVacantWorker();
  void Vacate(Worker& worker);
  void CountThreads(int change);
  void UpdateVacancy();

  // Never reset: the thread is the crew's to its very end.
  DROVER_VISIBLE static inline constinit thread_local const Crew* this_crew_ =
      nullptr;

  Employer& employer_;
  const Blueprint& blueprint_;
  const ThreadOptions& options_;
  const ThreadSpec spec_;
  Admission& admission_;
  IdleSet& idle_;

  Atomic<Worker*> workers_{nullptr};
  Atomic<PoolState> state_{PoolState::kRunning};
  Atomic<bool> halted_{false};
  Atomic<bool> hired_while_draining_{false};
  Atomic<int> threads_{0};
  Atomic<int> peak_{0};
  Atomic<int64_t> started_{0};
  Atomic<int> hiring_{0};    // Being started, and not yet in `threads_`.
  Atomic<int> starting_{0};  // Started, and not yet in Work.
  EventCount changed_;       // `hiring_` fell, or the state changed.

  Mutex mutex_;  // Guards the rest, and writes to the atomics above.
  Worker* vacant_ = nullptr;
  // Workers with a thread that is starting, live or exiting.
  int occupied_ = 0;
  int on_demand_ = 0;
  int next_number_ = 0;
  std::vector<bool> index_taken_;
  std::optional<Thread> last_exited_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_CREW_H_
