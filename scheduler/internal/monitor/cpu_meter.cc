#include "drover/scheduler/internal/monitor/cpu_meter.h"

#include <algorithm>
#include <optional>

#include "drover/runtime/internal/base/invoke.h"

namespace drover::internal {

// Load treats time awake that was spent neither on a CPU nor waiting for one as
// time blocked. But the kernel's count of waiting omits a wait that is still
// going on, which in a crowded pool lasts for tenths of a second, and any time
// that a hypervisor took. A thread that has not slept at all cannot have
// blocked, so for it all the time off the CPU counts as waiting for one.
void CpuMeter::Totals::Add(const Reading& before, const Reading& after) {
  const Nanos was_awake = after.awake - before.awake;
  const Nanos ran = after.usage.running - before.usage.running;
  busy_time += was_awake;
  cpu_time += ran;
  if (!after.usage.scheduler) {
    has_cpu_wait = false;
    return;
  }
  const SchedulerCounts from =
      before.usage.scheduler.value_or(SchedulerCounts());
  const SchedulerCounts& to = *after.usage.scheduler;
  const bool slept = from.sleeping || to.sleeping || to.sleeps != from.sleeps;
  cpu_wait +=
      slept ? to.runnable - from.runnable : std::max<Nanos>(was_awake - ran, 0);
  preemptions += to.preemptions - from.preemptions;
}

void CpuMeter::Start() {
  const MutexLock lock(mutex_);
  thread_ = ProbeThisThread();
  last_ = {time_awake(), {}};
  Wake(Now());
}

void CpuMeter::Stop(const Atomic<bool>& wanted) {
  const MutexLock lock(mutex_);
  Sleep(Now());
  if (wanted.load()) TryAllocate([this] { Update(); });
  thread_.reset();
}

std::optional<CpuMeter::Totals> CpuMeter::Read() {
  const MutexLock lock(mutex_);
  if (thread_ && !Update()) return std::nullopt;
  return totals_;
}

Nanos CpuMeter::time_awake() const {
  const Nanos counted = awake_.value();
  return counted < 0 ? counted + Now() : counted;
}

bool CpuMeter::Update() {
  const std::optional<ThreadUsage> usage = UsageOfThread(*thread_);
  if (!usage) return false;
  const Reading now = {time_awake(), *usage};
  totals_.Add(last_, now);
  last_ = now;
  return true;
}

}  // namespace drover::internal
