#include "drover/scheduler/internal/pool/worker_threads.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <limits>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/futex.h"
#include "drover/runtime/internal/os/thread.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/runtime/thread.h"
#include "drover/scheduler/internal/config/preset.h"

namespace drover::internal {
namespace {

// With no message, since that would take memory.
absl::Status NoMemory() { return absl::ResourceExhaustedError(""); }

ThreadSpec SpecFor(Preset preset, const PoolOptions& options) {
  ThreadSpec spec = ThreadSpec::LikeThisThread();
  spec.prefix = options.name;
  spec.stack_size = options.thread.stack_size;
  if (!options.thread.affinity.empty()) spec.affinity = options.thread.affinity;
  spec.niceness = options.thread.niceness.value_or(spec.niceness);
  for (const int signal : options.thread.blocked_signals) {
    AddSignal(*spec.signal_mask, signal);
  }
  if (TraitsOf(preset).has_timers) spec.timer_slack_ns = 1;
  return spec;
}

}  // namespace

WorkerThreads::WorkerThreads(Delegate& delegate, const ErasedPolicies& policies,
                             const PoolOptions& options, Admission& admission,
                             IdleSet& idle, Quiescence& quiescence)
    : delegate_(delegate),
      policies_(policies),
      options_(options.thread),
      spec_(SpecFor(policies.preset, options)),
      admission_(admission),
      idle_(idle),
      quiescence_(quiescence) {}

WorkerThreads::~WorkerThreads() {
  for (Worker* worker = workers(); worker != nullptr;) {
    delete std::exchange(worker, worker->next);
  }
}

absl::StatusOr<bool> WorkerThreads::StartThread(StartRequest request) {
  const bool from_own_worker = request.from_own_worker;
  Task* const first = request.first;
  // The new thread may be done with the pool before this call is.
  const auto delegate = Ref<Delegate>::Share(&delegate_);
  std::unique_lock lock(mutex_);
  if (!Accepts(from_own_worker) || count() + creating_ >= request.ceiling ||
      (request.if_tasks_wait && admission_.counts().waiting() <= creating_)) {
    return false;
  }
  if (unused_ == nullptr && !TryAllocate([this] { AddUnusedWorker(); })) {
    idle_.SetCanStartThread(false);
    return NoMemory();
  }
  Worker& worker = TakeUnusedWorker();
  worker.requested_at = Now();
  if (state() != PoolState::kRunning) started_while_draining_ = true;
  ++creating_;
  UpdateCanStartThread();
  const int number = next_number_;
  next_number_ = (next_number_ + 1) % std::numeric_limits<int>::max();
  lock.unlock();

  absl::StatusOr<Thread> thread = NoMemory();
  TryAllocate([&] {
    ThreadSpec spec = spec_;
    spec.number = number;
    spec.stack_size = std::max(spec.stack_size, request.stack_size);
    thread = policies_.start_thread(
        std::move(spec), [this, &worker, delegate](const absl::Status& setup) {
          ThreadMain(worker, setup);
        });
  });

  lock.lock();
  const bool started = thread.ok() && Accepts(from_own_worker);
  if (thread.ok()) {
    // If the pool has closed meanwhile, the thread finds nothing to do.
    worker.thread = std::move(*thread);
    worker.index = TakeIndex();
    quiescence_.OnWake();
    delegate_.OnThreadAdded();
    admission_.AddThread(/*with_task=*/started && first != nullptr);
    CountThreads(+1);
    ++started_;
  } else {
    RecycleWorker(worker);
    // Otherwise every push would try to start a thread again.
    idle_.SetCanStartThread(false);
  }
  --creating_;
  lock.unlock();
  changed_.NotifyAll();
  if (!thread.ok()) return thread.status();

  if (started && first != nullptr) {
    if (FutureCore* future = TaskAccess::FutureOf(*first)) {
      future->word().Enqueue(&delegate_, /*takes_room=*/true);
    }
    worker.first_task = std::move(*first);
  }
  ++starting_;
  // Release: pairs with the acquire in ThreadMain.
  worker.may_start.store(1, std::memory_order_release);
  FutexWakeOne(&worker.may_start);
  return started;
}

void WorkerThreads::AwaitStarts() {
  changed_.Await([&] { return creating_ == 0; }, kNever);
}

bool WorkerThreads::TryRetire(
    absl::FunctionRef<bool(const PoolCounts&)> allowed) {
  const MutexLock lock(mutex_);
  if (!admission_.TryRemoveThread(allowed)) return false;
  CountThreads(-1);
  index_taken_[static_cast<size_t>(this_worker->index)] = false;
  UpdateCanStartThread();
  return true;
}

void WorkerThreads::StartOnDemandUpTo(int threads) {
  const MutexLock lock(mutex_);
  on_demand_ = threads;
  UpdateCanStartThread();
}

void WorkerThreads::Close(bool halt) {
  {
    const MutexLock lock(mutex_);
    admission_.Close();
    if (halt) halted_ = true;
    state_ = occupied_ == 0 ? PoolState::kTerminated : PoolState::kShuttingDown;
  }
  changed_.NotifyAll();
}

void WorkerThreads::AwaitStateChange(PoolState seen, Nanos deadline) {
  changed_.Await([&] { return state() != seen; }, deadline);
}

void WorkerThreads::Join() {
  std::unique_lock lock(mutex_);
  std::optional<Thread> last = std::exchange(last_exited_, std::nullopt);
  lock.unlock();
  if (last) last->Join();
}

bool WorkerThreads::OwnsThisThread() const { return owner_ == this; }

void WorkerThreads::ThreadMain(Worker& worker, const absl::Status& setup) {
  owner_ = this;
  while (worker.may_start.load(std::memory_order_acquire) == 0) {
    FutexWait(worker.may_start, 0, kNever);
  }
  delegate_.OnThreadStarted();
  if (!setup.ok()) delegate_.Report(setup);
  RunHook(options_.on_start);
  --starting_;
  delegate_.Work(worker);
  quiescence_.OnSleep();
  RunHook(options_.on_exit);

  std::unique_lock lock(mutex_);
  while (last_exited_) {
    Thread previous = *std::exchange(last_exited_, std::nullopt);
    lock.unlock();
    previous.Join();
    lock.lock();
  }
  last_exited_ = std::move(worker.thread);
  RecycleWorker(worker);
  lock.unlock();
  changed_.NotifyAll();
}

void WorkerThreads::RunHook(const std::function<void()>& hook) {
  if (!hook) return;
  const absl::Status thrown = CatchAsStatus(hook);
  if (!thrown.ok()) delegate_.Report(thrown);
}

bool WorkerThreads::Accepts(bool from_own_worker) const {
  return state() == PoolState::kRunning ||
         (from_own_worker && !halted() && count() > 0);
}

// Takes the lowest free index. There are as many indices as workers.
int WorkerThreads::TakeIndex() {
  const auto free = std::find(index_taken_.begin(), index_taken_.end(), false);
  *free = true;
  return static_cast<int>(free - index_taken_.begin());
}

void WorkerThreads::AddUnusedWorker() {
  index_taken_.push_back(false);
  unused_ = delegate_.NewWorker().release();
  unused_->next = workers();
  workers_ = unused_;
}

Worker& WorkerThreads::TakeUnusedWorker() {
  ++occupied_;
  unused_->may_start.store(0, std::memory_order_relaxed);
  return *std::exchange(unused_, unused_->next_unused);
}

void WorkerThreads::RecycleWorker(Worker& worker) {
  worker.next_unused = std::exchange(unused_, &worker);
  if (--occupied_ == 0 && state() == PoolState::kShuttingDown) {
    state_ = PoolState::kTerminated;
  }
}

void WorkerThreads::CountThreads(int change) {
  threads_ += change;
  peak_ = std::max(peak_threads(), count());
}

void WorkerThreads::UpdateCanStartThread() {
  idle_.SetCanStartThread(count() + creating_ < on_demand_);
}

}  // namespace drover::internal
