#include "drover/scheduler/pool.h"

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/config/erased_policies.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/pool_options.h"

namespace drover {

Pool::Pool(internal::PoolCore* core)
    : executor_(internal::Ref<internal::ExecutorCore>::Adopt(core)) {}

Pool::Pool(internal::ErasedPolicies policies, PoolOptions options)
    : Pool(new internal::PoolCore(std::move(policies), std::move(options))) {}

Pool::~Pool() { core().Dispose(); }

absl::Status Pool::AwaitIdle(absl::Duration timeout) {
  return core().AwaitIdle(timeout);
}

void Pool::Pause() { core().Pause(); }

void Pool::Resume() { core().Unpause(); }

std::vector<Task> Pool::TakeQueued() { return core().TakeQueued(); }

void Pool::Shutdown() { core().Shutdown(); }

std::vector<Task> Pool::ShutdownNow() { return core().ShutdownNow(); }

absl::Status Pool::AwaitTermination(absl::Duration timeout) {
  return core().AwaitTermination(timeout);
}

bool Pool::Prestart() { return core().Prestart(); }

int Pool::PrestartAll() {
  // The loop is bounded, since threads may expire as fast as they start.
  const int core_threads = options().core_threads;
  int started = 0;
  while (started < core_threads && Prestart()) ++started;
  return started;
}

absl::Status Pool::Reconfigure(const PoolOptions& options) {
  return core().Reconfigure(options);
}

std::vector<RunningTask> Pool::Snapshot() const {
  return core().monitor().Snapshot();
}

absl::StatusOr<LoadSnapshot> Pool::MeasureLoad() const {
  return core().monitor().MeasureLoad();
}

PoolOptions Pool::options() const { return core().options(); }

internal::PoolCore& Pool::core() const {
  return internal::PoolCoreOf(executor_);
}

}  // namespace drover
