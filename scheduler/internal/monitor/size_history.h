#ifndef DROVER_SCHEDULER_INTERNAL_MONITOR_SIZE_HISTORY_H_
#define DROVER_SCHEDULER_INTERNAL_MONITOR_SIZE_HISTORY_H_

#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/scheduler/load_snapshot.h"

namespace drover::internal {

// Works out LoadSnapshot::earlier_size from a pool's snapshots. Thread-safe.
class SizeHistory {
 public:
  // Takes the latest snapshot, of a pool whose max_threads is `threads`.
  std::optional<LoadSnapshot::EarlierSize> Add(const LoadSnapshot& load,
                                               int threads);

 private:
  struct Reading {
    absl::Duration time;
    absl::Duration busy_time;
    int64_t completed;
  };

  static bool KeptBusy(int threads, const Reading& from, const Reading& to);

  Mutex mutex_;
  int threads_ = 0;
  // The longest stretch up to the latest snapshot in which they were all busy.
  Reading first_ = {};
  Reading last_ = {};
  std::optional<LoadSnapshot::EarlierSize> earlier_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_SIZE_HISTORY_H_
