#include "drover/scheduler/internal/crew.h"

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
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/invoke.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/futex.h"
#include "drover/runtime/internal/os/thread.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/runtime/thread.h"
#include "drover/scheduler/internal/preset.h"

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
  if (HasTimers(preset)) spec.timer_slack_ns = 1;
  return spec;
}

}  // namespace

Crew::Crew(Employer& employer, const Blueprint& blueprint,
           const PoolOptions& options, Admission& admission, IdleSet& idle)
    : employer_(employer),
      blueprint_(blueprint),
      options_(options.thread),
      spec_(SpecFor(blueprint.preset, options)),
      admission_(admission),
      idle_(idle) {}

Crew::~Crew() {
  for (Worker* worker = workers(); worker != nullptr;) {
    delete std::exchange(worker, worker->next);
  }
}

absl::StatusOr<bool> Crew::Hire(Opening opening) {
  const bool insider = opening.insider;
  Task* const first = opening.first;
  // The new thread may be done with the pool before this call is.
  const auto employer = Ref<Employer>::Share(&employer_);
  std::unique_lock lock(mutex_);
  if (!Accepts(insider) || threads() + hiring_ >= opening.ceiling ||
      (opening.if_tasks_wait && admission_.census().waiting() <= hiring_)) {
    return false;
  }
  if (vacant_ == nullptr && !Allocating([this] { AddVacantWorker(); })) {
    idle_.SetVacancy(false);
    return NoMemory();
  }
  Worker& worker = TakeVacantWorker();
  worker.hired_at = Now();
  if (state() != PoolState::kRunning) hired_while_draining_ = true;
  ++hiring_;
  UpdateVacancy();
  const int number = next_number_;
  next_number_ = (next_number_ + 1) % std::numeric_limits<int>::max();
  lock.unlock();

  absl::StatusOr<Thread> thread = NoMemory();
  Allocating([&] {
    ThreadSpec spec = spec_;
    spec.number = number;
    spec.stack_size = std::max(spec.stack_size, opening.stack_size);
    thread = blueprint_.start_thread(
        std::move(spec), [this, &worker, employer](const absl::Status& setup) {
          ThreadMain(worker, setup);
        });
  });

  lock.lock();
  const bool hired = thread.ok() && Accepts(insider);
  if (thread.ok()) {
    // If the pool has closed meanwhile, the thread finds nothing to do.
    worker.thread = std::move(*thread);
    worker.index = TakeIndex();
    admission_.AddThread(/*with_task=*/hired && first != nullptr);
    CountThreads(+1);
    ++started_;
  } else {
    Vacate(worker);
    idle_.SetVacancy(false);  // Or every push would try again.
  }
  --hiring_;
  lock.unlock();
  changed_.NotifyAll();
  if (!thread.ok()) return thread.status();

  if (hired && first != nullptr) {
    if (FutureCore* future = TaskAccess::FutureOf(*first)) {
      future->word().Enqueue(&employer_, /*takes_room=*/true);
    }
    worker.first_task = std::move(*first);
  }
  ++starting_;
  // Release: pairs with the acquire in ThreadMain.
  worker.may_start.store(1, std::memory_order_release);
  FutexWakeOne(&worker.may_start);
  return hired;
}

void Crew::AwaitHires() {
  changed_.Await([&] { return hiring_ == 0; }, kNever);
}

bool Crew::TryRetire(absl::FunctionRef<bool(const Census&)> allowed) {
  const MutexLock lock(mutex_);
  if (!admission_.TryRemoveThread(allowed)) return false;
  CountThreads(-1);
  index_taken_[static_cast<size_t>(this_worker->index)] = false;
  UpdateVacancy();
  return true;
}

void Crew::HireOnDemandUpTo(int threads) {
  const MutexLock lock(mutex_);
  on_demand_ = threads;
  UpdateVacancy();
}

void Crew::Close(bool halt) {
  {
    const MutexLock lock(mutex_);
    admission_.Close();
    if (halt) halted_ = true;
    state_ = occupied_ == 0 ? PoolState::kTerminated : PoolState::kShuttingDown;
  }
  changed_.NotifyAll();
}

void Crew::AwaitStateChange(PoolState seen, Nanos deadline) {
  changed_.Await([&] { return state() != seen; }, deadline);
}

void Crew::Join() {
  std::unique_lock lock(mutex_);
  std::optional<Thread> last = std::exchange(last_exited_, std::nullopt);
  lock.unlock();
  if (last) last->Join();
}

bool Crew::OwnsThisThread() const { return this_crew_ == this; }

void Crew::ThreadMain(Worker& worker, const absl::Status& setup) {
  this_crew_ = this;
  while (worker.may_start.load(std::memory_order_acquire) == 0) {
    FutexWait(worker.may_start, 0, kNever);
  }
  if (!setup.ok()) employer_.Report(setup);
  RunHook(options_.on_start);
  --starting_;
  employer_.Work(worker);
  RunHook(options_.on_exit);

  std::unique_lock lock(mutex_);
  while (last_exited_) {
    Thread previous = *std::exchange(last_exited_, std::nullopt);
    lock.unlock();
    previous.Join();
    lock.lock();
  }
  last_exited_ = std::move(worker.thread);
  Vacate(worker);
  lock.unlock();
  changed_.NotifyAll();
}

void Crew::RunHook(const std::function<void()>& hook) {
  if (!hook) return;
  const absl::Status thrown = Catching(hook);
  if (!thrown.ok()) employer_.Report(thrown);
}

bool Crew::Accepts(bool insider) const {
  return state() == PoolState::kRunning ||
         (insider && !halted() && threads() > 0);
}

// The lowest that is free. There are as many as there are workers.
int Crew::TakeIndex() {
  const auto free = std::find(index_taken_.begin(), index_taken_.end(), false);
  *free = true;
  return static_cast<int>(free - index_taken_.begin());
}

void Crew::AddVacantWorker() {
  index_taken_.push_back(false);
  vacant_ = employer_.NewWorker().release();
  vacant_->next = workers();
  workers_ = vacant_;
}

Worker& Crew::TakeVacantWorker() {
  ++occupied_;
  vacant_->may_start.store(0, std::memory_order_relaxed);
  return *std::exchange(vacant_, vacant_->next_vacant);
}

void Crew::Vacate(Worker& worker) {
  worker.next_vacant = std::exchange(vacant_, &worker);
  if (--occupied_ == 0 && state() == PoolState::kShuttingDown) {
    state_ = PoolState::kTerminated;
  }
}

void Crew::CountThreads(int change) {
  threads_ += change;
  peak_ = std::max(peak_threads(), threads());
}

void Crew::UpdateVacancy() {
  idle_.SetVacancy(threads() + hiring_ < on_demand_);
}

}  // namespace drover::internal
