#ifndef DROVER_RUNTIME_HISTOGRAM_H_
#define DROVER_RUNTIME_HISTOGRAM_H_

#include "drover/runtime/internal/base/standard.h"

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/time/time.h"

namespace drover {

// A distribution of durations from 64 ns to about an hour, in buckets whose
// width is at most a quarter of their lower bound. Subtract an earlier
// histogram to get the distribution for the interval between the two.
struct Histogram {
  static constexpr size_t kBuckets = 145;

  static size_t BucketOf(int64_t nanos);

  // The durations in `bucket` are below this bound. The last bucket also holds
  // all longer ones.
  static absl::Duration UpperBound(size_t bucket);

  int64_t count() const;

  // Returns the middle of the first bucket that has `share` of the durations,
  // from 0 to 1, in or below it. Returns zero if the histogram is empty.
  absl::Duration Percentile(double share) const;

  Histogram& operator-=(const Histogram& earlier);

  std::array<int64_t, kBuckets> counts = {};
  absl::Duration sum = absl::ZeroDuration();
};

}  // namespace drover

#endif  // DROVER_RUNTIME_HISTOGRAM_H_
