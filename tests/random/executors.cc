#include "tests/random/executors.h"

#include <any>
#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/foreign_loop.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/sleep_until.h"

namespace drover::random_test {
namespace {

PoolOptions OptionsFor(const Size& size) {
  return {.core_threads = size.core_threads,
          .max_threads = size.max_threads,
          .queue_capacity = size.capacity};
}

void RunHandedBack(std::vector<Task>& tasks) {
  ThisThread().runs_handed_back_tasks = true;
  for (Task& task : tasks) task();
}

}  // namespace

Executors::Executors(Oracle& oracle) : oracle_(oracle) {
  for (int i = 0; i < oracle.program().executor_count(); ++i) {
    const ExecutorSpec& spec = oracle.program().executor(i);
    switch (spec.is) {
      case ExecutorSpec::kPool:
        entries_.push_back(NewPool(i));
        break;
      case ExecutorSpec::kManual:
        entries_.push_back(NewManualExecutor(i));
        break;
      case ExecutorSpec::kEventLoop:
        entries_.push_back(NewEventLoop(i));
        break;
      case ExecutorSpec::kStrand:
        entries_.push_back({Strand(handle(spec.under), spec.size.capacity)});
        break;
    }
  }
}

std::function<void(const absl::Status&)> Executors::NewErrorHandler() {
  return [this](const absl::Status& error) { oracle_.OnReport(error); };
}

ContextHooks Executors::NewContextHooks() const {
  if (!oracle_.program().context_hooks) return {};
  return {.capture = [] { return std::any(ThisThread().context); },
          .install =
              [](const std::any& context) {
                ThisThread().context = std::any_cast<int>(context);
              }};
}

Executors::Entry Executors::NewPool(int index) {
  const ExecutorSpec& spec = oracle_.program().executor(index);
  PoolOptions options = OptionsFor(spec.size);
  options.name = absl::StrCat("e", index);
  options.max_spare_threads = spec.max_spare_threads;
  if (spec.max_timers != 0) options.max_timers = spec.max_timers;
  if (spec.keep_alive_micros != 0)
    options.keep_alive = absl::Microseconds(spec.keep_alive_micros);
  options.on_error = NewErrorHandler();
  options.thread.on_start = [index] { ThisThread().worker_of = index; };
  options.context = NewContextHooks();
  const auto destroy = [this, index](Pool* pool) {
    oracle_.BeforeShutdown(index);
    delete pool;
    // On one of the pool's own threads, the destructor does not wait.
    if (ThisThread().worker_of != index) oracle_.OnTerminated(index);
  };
  const std::shared_ptr<Pool> pool(spec.type.Make(options).release(), destroy);
  Entry entry = {.handle = *pool, .pool = pool};
  if (spec.has_timers()) entry.timers.emplace(static_cast<TimerPool&>(*pool));
  return entry;
}

Executors::Entry Executors::NewEventLoop(int index) {
  ForeignLoop& loop =
      loops_.try_emplace(index, index, oracle_.program().executor(index).size)
          .first->second;
  return {loop.NewExecutor(
      {.on_error = NewErrorHandler(), .context = NewContextHooks()})};
}

Executors::Entry Executors::NewManualExecutor(int index) {
  std::promise<ScheduledExecutor> made;
  std::future<ScheduledExecutor> future = made.get_future();
  manual_thread_ = std::jthread([this, index, made = std::move(made)](
                                    const std::stop_token& stop) mutable {
    ThisThread().worker_of = index;
    ManualExecutor manual({.on_error = NewErrorHandler()});
    made.set_value(manual);
    while (!stop.stop_requested()) {
      manual.AdvanceBy(absl::Microseconds(100));
      absl::SleepFor(absl::Microseconds(50));
    }
  });
  const ScheduledExecutor manual = future.get();
  return {.handle = manual, .timers = manual};
}

std::shared_ptr<Pool> Executors::SharePool(int index) {
  const std::lock_guard lock(mutex_);
  return EntryOf(index).pool;
}

void Executors::ReleasePool(int index) {
  std::shared_ptr<Pool> pool;  // It is destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  pool.swap(entries_[static_cast<size_t>(index)].pool);
}

void Executors::Shutdown(Pool& pool, int index) {
  oracle_.BeforeShutdown(index);
  pool.Shutdown();
}

void Executors::AwaitTermination(Pool& pool, int index) {
  const absl::Status status = pool.AwaitTermination(absl::InfiniteDuration());
  if (!status.ok()) Fail("drain", status.ToString());
  oracle_.OnTerminated(index);
}

void Executors::Pause(Pool& pool, const Disturbance& disturbance) {
  const int index = disturbance.pool;
  pool.Pause();
  // These are dropped only after Resume. Dropping one may run a coroutine that
  // has no executor on this thread, and that may wait for room in the pool.
  std::vector<Task> taken;
  if (disturbance.action == Disturbance::kPauseAndTake)
    taken = pool.TakeQueued();
  // The wait is limited, because a running task may be waiting for room.
  const absl::Status idle = pool.AwaitIdle(absl::Milliseconds(3));
  if (!idle.ok() && !absl::IsDeadlineExceeded(idle))
    Fail("idle", idle.ToString());
  oracle_.SetStill(index, idle.ok());
  absl::SleepFor(absl::Microseconds(500));  // The program goes on submitting.
  oracle_.SetStill(index, false);
  if (disturbance.action != Disturbance::kPauseAndDrain) return pool.Resume();
  Shutdown(pool, index);
  AwaitTermination(pool, index);
}

void Executors::Dump() const {
  std::vector<Executor> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(entry.handle);
  const JobDump dump = DumpJobs(all);
  const std::string text = dump.ToString();
  bool deadlocked = !dump.deadlocks.empty();
  for (const SuspendedJob& job : dump.jobs) deadlocked |= job.deadlocked;
  if (deadlocked) Fail("dump", "a legal program has no deadlock\n" + text);
}

void Executors::Apply(const Disturbance& disturbance) {
  const int index = disturbance.pool;
  const bool dumps = disturbance.action == Disturbance::kDump;
  std::shared_ptr<Pool> pool = dumps ? nullptr : SharePool(index);
  if (pool == nullptr && !dumps && !disturbance.is_for_loop()) return;
  switch (disturbance.action) {
    case Disturbance::kDump:
      return Dump();
    case Disturbance::kResize: {
      const absl::Status status =
          pool->Reconfigure(OptionsFor(disturbance.size));
      if (absl::IsInvalidArgument(status)) Fail("resize", status.ToString());
      return;
    }
    case Disturbance::kAwaitIdle:
      return oracle_.CheckAwaitIdle(index, [&] {
        const absl::Status status = pool->AwaitIdle();
        if (!status.ok()) Fail("idle", status.ToString());
      });
    case Disturbance::kPause:
    case Disturbance::kPauseAndTake:
    case Disturbance::kPauseAndDrain:
      return Pause(*pool, disturbance);
    case Disturbance::kTakeAndDrop:
    case Disturbance::kTakeAndRun: {
      std::vector<Task> tasks = pool->TakeQueued();
      if (disturbance.action == Disturbance::kTakeAndRun) RunHandedBack(tasks);
      return;
    }
    case Disturbance::kShutdown:
      return Shutdown(*pool, index);
    case Disturbance::kDrain:
      Shutdown(*pool, index);
      return AwaitTermination(*pool, index);
    case Disturbance::kDestroy:
      oracle_.BeforeEarlyDestruction();
      return ReleasePool(index);
    case Disturbance::kDestroyFromTask:
      oracle_.BeforeEarlyDestruction();
      pool.reset();
      return handle(index)
          .Execute([this, index] { ReleasePool(index); })
          .IgnoreError();
    case Disturbance::kStopAndDrop:
    case Disturbance::kStopAndRun:
    case Disturbance::kStopAndKeep: {
      oracle_.BeforeShutdownNow(index);
      std::vector<Task> tasks = pool->ShutdownNow();
      if (disturbance.action == Disturbance::kStopAndKeep)
        AwaitTermination(*pool, index);
      if (disturbance.action == Disturbance::kStopAndRun) RunHandedBack(tasks);
      return;
    }
    case Disturbance::kStopLoop:
      oracle_.BeforeShutdownNow(index);
      return loops_.at(index).Stop();
    case Disturbance::kCrowdLoop:
      return loops_.at(index).Crowd();
  }
}

// An event loop has no drain, so its counts are the only sign that it is done.
void Executors::AwaitLoopsAtRest() const {
  const Program& program = oracle_.program();
  for (int i = 0; i < program.executor_count(); ++i) {
    if (!loops_.contains(program.BaseOf(i))) continue;
    SleepUntil([&] {
      const PoolStats stats = handle(i).Stats();
      return stats.queued == 0 && stats.active == 0 && stats.suspended == 0;
    });
  }
}

void Executors::Finish() {
  const Program& program = oracle_.program();
  // No pool is destroyed until all have terminated, since a worker of one may
  // still have an error to report to another.
  for (int i = 0; i < program.executor_count(); ++i) {
    if (program.executor(i).is != ExecutorSpec::kPool) continue;
    if (const std::shared_ptr<Pool> pool = SharePool(i)) {
      Shutdown(*pool, i);
      AwaitTermination(*pool, i);
    }
    while (handle(i).state() != PoolState::kTerminated)
      absl::SleepFor(absl::Microseconds(50));
  }
  AwaitLoopsAtRest();
  for (auto& [index, loop] : loops_) loop.Stop();
  manual_thread_ = std::jthread();
  // A loop that was at rest may since have got a continuation from another.
  AwaitLoopsAtRest();
  // A job that is left may hold an error of a pool, to be reported as it ends.
  for (const auto& [index, loop] : loops_) loop.AwaitJobs();
  for (int i = 0; i < program.executor_count(); ++i)
    oracle_.CheckCounts(i, handle(i).Stats());
  entries_.clear();
  loops_.clear();
}

}  // namespace drover::random_test
