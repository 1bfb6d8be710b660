#ifndef DROVER_SCHEDULER_INTERNAL_MONITOR_CPU_METER_H_
#define DROVER_SCHEDULER_INTERNAL_MONITOR_CPU_METER_H_

#include <cstdint>
#include <optional>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/cpu_usage.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/scheduler/internal/monitor/counters.h"

namespace drover::internal {

// Records how the successive threads of one Worker have spent their time. The
// worker's thread writes, and any thread may read.
class CpuMeter {
 public:
  struct Reading {
    Nanos awake;
    ThreadUsage usage;
  };

  // The fields have the same meanings as in LoadSnapshot.
  struct Totals {
    // Adds what one thread did between two readings.
    void Add(const Reading& before, const Reading& after);

    Nanos busy_time = 0;
    Nanos cpu_time = 0;
    Nanos cpu_wait = 0;
    int64_t preemptions = 0;
    bool has_cpu_wait = true;
  };

  // The worker's thread calls Start when it begins, and Stop before it exits.
  void Start();

  // The kernel's counts vanish with the thread, so Stop saves them if `wanted`
  // is set. A reader sets that flag before its first call to Read.
  void Stop(const Atomic<bool>& wanted);

  // Wake subtracts the time and Sleep adds it, so `awake_` is negative exactly
  // while the thread is awake. One load then tells a reader both whether the
  // thread is awake and for how long it has been so in total.
  void Wake(Nanos now) { awake_.Add(-now); }
  void Sleep(Nanos now) { awake_.Add(now); }

  // Returns nothing if the system does not report the thread's CPU time.
  std::optional<Totals> Read();

 private:
  Nanos time_awake() const;
  bool Update();  // Needs `mutex_`.

  SingleWriterCounter awake_;

  Mutex mutex_;
  // Empty while the worker has no thread.
  std::optional<ThreadProbe> thread_;
  Reading last_ = {};
  Totals totals_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_CPU_METER_H_
