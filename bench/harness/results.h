// From each round's figures to the comparison.

#ifndef DROVER_BENCH_HARNESS_RESULTS_H_
#define DROVER_BENCH_HARNESS_RESULTS_H_

#include <optional>
#include <string>
#include <vector>

#include "bench/harness/row.h"

namespace drover::bench {

struct Spread {
  static Spread Of(const std::vector<double>& values);

  double median;
  double least;
  double most;
};

struct Standing {
  const Entry* entry;
  std::vector<double> figures = {};  // One for each round.
};

struct RowResult {
  // The peer with the lowest median, or null if none ran.
  const Standing* FastestPeer() const;

  // Returns the fastest peer's figure divided by that of `standing`, paired by
  // round.
  std::optional<Spread> RatioOf(const Standing& standing) const;

  const Row* row;
  std::vector<Standing> standings = {};
  // The values of CacheLineRoundTripNanos() measured around each round.
  std::vector<double> round_trips = {};
};

// Three significant digits, and no exponent.
std::string Rounded(double value);

std::string AsTable(const std::vector<RowResult>& results,
                    const Config& config);

// A line for each row, with the best of its headline contenders.
std::string AsSummary(const std::vector<RowResult>& results);

std::string AsJson(const std::vector<RowResult>& results, const Config& config);

}  // namespace drover::bench

#endif  // DROVER_BENCH_HARNESS_RESULTS_H_
