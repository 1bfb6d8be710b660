#ifndef DROVER_SCHEDULER_INTERNAL_METER_H_
#define DROVER_SCHEDULER_INTERNAL_METER_H_

#include <optional>

#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/cpu_usage.h"
#include "drover/runtime/internal/invoke.h"
#include "drover/runtime/internal/sync.h"
#include "drover/scheduler/internal/tally.h"

namespace drover::internal {

// How one worker's threads have spent their time. The thread writes, and any
// may read.
class Meter {
 public:
  void Start(int thread_id) {
    Wake(Now());
    const MutexLock lock(mutex_);
    thread_id_ = thread_id;
  }

  // The kernel's counts die with the thread, so they are kept if `wanted`,
  // which a reader sets before its first call to usage().
  void Stop(const Atomic<bool>& wanted) {
    Sleep(Now());
    const MutexLock lock(mutex_);
    if (wanted.load()) Allocating([&] { AddThreadTo(ended_); });
    thread_id_ = 0;
  }

  // So the tally is negative exactly while the thread is awake, and one load
  // gives a reader both facts.
  void Wake(Nanos now) { awake_.Add(-now); }
  void Sleep(Nanos now) { awake_.Add(now); }

  Nanos time_awake() const {
    const Nanos tally = awake_.value();
    return tally < 0 ? tally + Now() : tally;
  }

  // Nothing if the kernel does not say.
  std::optional<ThreadUsage> usage() const {
    const MutexLock lock(mutex_);
    ThreadUsage total = ended_;
    if (thread_id_ != 0 && !AddThreadTo(total)) return std::nullopt;
    return total;
  }

 private:
  bool AddThreadTo(ThreadUsage& total) const {
    const std::optional<ThreadUsage> usage = UsageOfThread(thread_id_);
    if (usage) total += *usage;
    return usage.has_value();
  }

  Tally awake_;
  mutable Mutex mutex_;
  int thread_id_ = 0;  // Zero between threads.
  ThreadUsage ended_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_METER_H_
