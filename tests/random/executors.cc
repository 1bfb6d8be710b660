#include "tests/random/executors.h"

#include <any>
#include <cstddef>
#include <future>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"

namespace drover::random_test {
namespace {

PoolOptions OptionsFor(const Size& size) {
  return {.core_threads = size.core_threads,
          .max_threads = size.max_threads,
          .queue_capacity = size.capacity};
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
      case ExecutorSpec::kStrand:
        entries_.push_back({Strand(handle(spec.under), spec.size.capacity)});
        break;
    }
  }
}

Executors::Entry Executors::NewPool(int index) {
  const ExecutorSpec& spec = oracle_.program().executor(index);
  PoolOptions options = OptionsFor(spec.size);
  options.name = absl::StrCat("e", index);
  options.max_spare_threads = spec.max_spare_threads;
  if (spec.max_timers != 0) options.max_timers = spec.max_timers;
  if (spec.keep_alive_micros != 0)
    options.keep_alive = absl::Microseconds(spec.keep_alive_micros);
  options.on_error = [this](const absl::Status& error) {
    oracle_.OnReport(error);
  };
  options.thread.on_start = [index] { ThisThread().worker_of = index; };
  if (oracle_.program().context_hooks) {
    options.context = {.capture = [] { return std::any(ThisThread().context); },
                       .install =
                           [](const std::any& context) {
                             ThisThread().context = std::any_cast<int>(context);
                           }};
  }
  const auto destroy = [this, index](Pool* pool) {
    delete pool;
    // On one of the pool's own threads, the destructor does not wait.
    if (ThisThread().worker_of != index) oracle_.OnTerminated(index);
  };
  const std::shared_ptr<Pool> pool(spec.type.Make(options).release(), destroy);
  Entry entry = {.handle = *pool, .pool = pool};
  if (spec.has_timers()) entry.timers.emplace(static_cast<TimerPool&>(*pool));
  return entry;
}

Executors::Entry Executors::NewManualExecutor(int index) {
  std::promise<ScheduledExecutor> made;
  std::future<ScheduledExecutor> future = made.get_future();
  manual_thread_ = std::jthread([this, index, made = std::move(made)](
                                    const std::stop_token& stop) mutable {
    ThisThread().worker_of = index;
    ManualExecutor manual({.on_error = [this](const absl::Status& error) {
      oracle_.OnReport(error);
    }});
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

void Executors::AwaitTermination(Pool& pool, int index) {
  const absl::Status status = pool.AwaitTermination(absl::InfiniteDuration());
  if (!status.ok()) Fail("drain", status.ToString());
  oracle_.OnTerminated(index);
}

void Executors::Apply(const Disturbance& disturbance) {
  const int index = disturbance.pool;
  std::shared_ptr<Pool> pool = SharePool(index);
  if (pool == nullptr) return;
  switch (disturbance.action) {
    case Disturbance::kResize: {
      const absl::Status status =
          pool->Reconfigure(OptionsFor(disturbance.size));
      if (absl::IsInvalidArgument(status)) Fail("resize", status.ToString());
      return;
    }
    case Disturbance::kShutdown:
      return pool->Shutdown();
    case Disturbance::kDrain:
      pool->Shutdown();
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
      if (disturbance.action == Disturbance::kStopAndRun) {
        ThisThread().runs_handed_back_tasks = true;
        for (Task& task : tasks) task();
      }
      return;
    }
  }
}

void Executors::Finish() {
  const Program& program = oracle_.program();
  // No pool is destroyed until all have terminated, since a worker of one may
  // still have an error to report to another.
  for (int i = 0; i < program.executor_count(); ++i) {
    if (program.executor(i).is != ExecutorSpec::kPool) continue;
    if (const std::shared_ptr<Pool> pool = SharePool(i)) {
      pool->Shutdown();
      AwaitTermination(*pool, i);
    }
    while (handle(i).state() != PoolState::kTerminated)
      absl::SleepFor(absl::Microseconds(50));
  }
  manual_thread_ = std::jthread();
  for (int i = 0; i < program.executor_count(); ++i)
    oracle_.CheckCounts(i, handle(i).Stats());
  entries_.clear();
}

}  // namespace drover::random_test
