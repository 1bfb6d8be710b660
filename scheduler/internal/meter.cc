#include "drover/scheduler/internal/meter.h"

#include <algorithm>
#include <optional>

#include "drover/runtime/internal/invoke.h"

namespace drover::internal {

// What is left of the time awake is taken for blocking. But the kernel's count
// lacks a wait for a CPU that is still going on, which in a crowded pool lasts
// for tenths of a second, and any time that a hypervisor took. A thread that
// has not slept at all cannot have blocked, so it needs no such count.
void Meter::Totals::Add(const Reading& before, const Reading& after) {
  const Nanos was_awake = after.awake - before.awake;
  const Nanos ran = after.usage.running - before.usage.running;
  const bool slept = before.usage.sleeping || after.usage.sleeping ||
                     after.usage.sleeps != before.usage.sleeps;
  busy_time += was_awake;
  cpu_time += ran;
  cpu_wait += slept ? after.usage.runnable - before.usage.runnable
                    : std::max<Nanos>(was_awake - ran, 0);
  preemptions += after.usage.preemptions - before.usage.preemptions;
}

void Meter::Start(int thread_id) {
  const MutexLock lock(mutex_);
  thread_id_ = thread_id;
  last_ = {time_awake(), {}};
  Wake(Now());
}

void Meter::Stop(const Atomic<bool>& wanted) {
  const MutexLock lock(mutex_);
  Sleep(Now());
  if (wanted.load()) Allocating([this] { Update(); });
  thread_id_ = 0;
}

std::optional<Meter::Totals> Meter::Read() {
  const MutexLock lock(mutex_);
  if (thread_id_ != 0 && !Update()) return std::nullopt;
  return totals_;
}

Nanos Meter::time_awake() const {
  const Nanos tally = awake_.value();
  return tally < 0 ? tally + Now() : tally;
}

bool Meter::Update() {
  const std::optional<ThreadUsage> usage = UsageOfThread(thread_id_);
  if (!usage) return false;
  const Reading now = {time_awake(), *usage};
  totals_.Add(last_, now);
  last_ = now;
  return true;
}

}  // namespace drover::internal
