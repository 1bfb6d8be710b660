// Figures that one thread writes and any may read.

#ifndef DROVER_SCHEDULER_INTERNAL_MONITOR_COUNTERS_H_
#define DROVER_SCHEDULER_INTERNAL_MONITOR_COUNTERS_H_

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/time/time.h"
#include "drover/runtime/histogram.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

class SingleWriterCounter {
 public:
  void Add(int64_t amount) {
    // Release: pairs with the acquire in value(), so a reader that sees a task
    // counted also sees what the task did.
    count_.store(count_.load(std::memory_order_relaxed) + amount,
                 std::memory_order_release);
  }
  int64_t value() const { return count_.load(std::memory_order_acquire); }

 private:
  Atomic<int64_t> count_{0};
};

class SingleWriterHistogram {
 public:
  void Add(Nanos duration, int64_t weight) {
    counts_[Histogram::BucketOf(duration)].Add(weight);
    const double more =
        static_cast<double>(duration) * static_cast<double>(weight);
    sum_.store(std::bit_cast<uint64_t>(sum() + more),
               std::memory_order_relaxed);
  }

  void AddTo(Histogram& total) const {
    if (sum() == 0) return;
    total.sum += absl::Nanoseconds(sum());
    for (size_t i = 0; i < counts_.size(); ++i) {
      total.counts[i] += counts_[i].value();
    }
  }

 private:
  double sum() const {
    return std::bit_cast<double>(sum_.load(std::memory_order_relaxed));
  }

  std::array<SingleWriterCounter, Histogram::kBuckets> counts_;
  // Holds the bits of a double, since the total wait of a long queue would
  // overflow an integer. It is not an Atomic<double>, which can need libatomic
  // on 32-bit x86.
  Atomic<uint64_t> sum_{0};
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_COUNTERS_H_
