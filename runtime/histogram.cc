#include "drover/runtime/histogram.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "absl/time/time.h"

namespace drover {

// Bucket 0 holds durations below 64 ns. Above that, each power of two is split
// into four buckets.
size_t Histogram::BucketOf(int64_t nanos) {
  if (nanos < 64) return 0;
  const int shift = 61 - std::countl_zero(static_cast<uint64_t>(nanos));
  return std::min(
      static_cast<size_t>(4 * int64_t{shift - 5} + (nanos >> shift) + 1),
      kBuckets - 1);
}

absl::Duration Histogram::UpperBound(size_t bucket) {
  return absl::Nanoseconds(static_cast<int64_t>(4 + bucket % 4)
                           << (4 + bucket / 4));
}

int64_t Histogram::count() const {
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

absl::Duration Histogram::Percentile(double share) const {
  const double wanted =
      std::clamp(share, 0.0, 1.0) * static_cast<double>(count());
  int64_t seen = 0;
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    seen += counts[bucket];
    if (seen == 0 || static_cast<double>(seen) < wanted) continue;
    return (UpperBound(bucket) +
            (bucket > 0 ? UpperBound(bucket - 1) : absl::ZeroDuration())) /
           2;
  }
  return absl::ZeroDuration();
}

Histogram& Histogram::operator-=(const Histogram& earlier) {
  for (size_t i = 0; i < kBuckets; ++i) counts[i] -= earlier.counts[i];
  sum -= earlier.sum;
  return *this;
}

}  // namespace drover
