#ifndef DROVER_SCHEDULER_INTERNAL_MONITOR_CPU_METER_H_
#define DROVER_SCHEDULER_INTERNAL_MONITOR_CPU_METER_H_

#include <cstdint>
#include <optional>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/cpu_usage.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/scheduler/internal/monitor/counters.h"

namespace drover::internal {

// How one worker's threads have spent their time. The thread writes, and any
// may read.
class CpuMeter {
 public:
  struct Reading {
    Nanos awake;
    ThreadUsage usage;
  };

  // As in LoadSnapshot.
  struct Totals {
    // Adds what one thread did between two readings.
    void Add(const Reading& before, const Reading& after);

    Nanos busy_time = 0;
    Nanos cpu_time = 0;
    Nanos cpu_wait = 0;
    int64_t preemptions = 0;
    bool has_cpu_wait = true;
  };

  // On the worker's thread.
  void Start();

  // The kernel's counts die with the thread, so they are kept if `wanted`,
  // which a reader sets before its first call to Read.
  void Stop(const Atomic<bool>& wanted);

  // So the counter is negative exactly while the thread is awake, and one load
  // gives a reader both facts.
  void Wake(Nanos now) { awake_.Add(-now); }
  void Sleep(Nanos now) { awake_.Add(now); }

  // Nothing if the system does not say.
  std::optional<Totals> Read();

 private:
  Nanos time_awake() const;
  bool Update();  // Needs `mutex_`.

  SingleWriterCounter awake_;

  Mutex mutex_;
  std::optional<ThreadProbe> thread_;  // Empty between threads.
  Reading last_ = {};
  Totals totals_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_CPU_METER_H_
