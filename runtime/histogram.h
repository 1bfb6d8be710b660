#ifndef DROVER_RUNTIME_HISTOGRAM_H_
#define DROVER_RUNTIME_HISTOGRAM_H_

#include "drover/runtime/internal/base/standard.h"

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/time/time.h"

namespace drover {

// A distribution of durations from 64 ns to about an hour, in buckets that are
// at most a quarter wide. Subtract an earlier one to get that of an interval.
struct Histogram {
  static constexpr size_t kBuckets = 145;

  static size_t BucketOf(int64_t nanos);

  // What is in a bucket is below this, except in the last.
  static absl::Duration UpperBound(size_t bucket);

  int64_t count() const;

  // The middle of the bucket that has that share, from 0 to 1, at or below it.
  // Zero if there is nothing.
  absl::Duration Percentile(double share) const;

  Histogram& operator-=(const Histogram& earlier);

  std::array<int64_t, kBuckets> counts = {};
  absl::Duration sum = absl::ZeroDuration();
};

}  // namespace drover

#endif  // DROVER_RUNTIME_HISTOGRAM_H_
