// Charts as SVG. Every label is escaped.

#ifndef DROVER_BENCH_HARNESS_CHART_H_
#define DROVER_BENCH_HARNESS_CHART_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "bench/harness/results.h"

namespace drover::bench {

struct Mark {
  std::string group;  // Shown once for each run of marks that share it.
  std::string label;
  Spread value;  // Positive.
  bool ours;
};

// A line for each mark, with its median and range on a logarithmic axis. If
// `unit` is "x" they are ratios, and those below 1 stand out.
std::string RangeChart(const std::vector<Mark>& marks, absl::string_view unit);

struct Series {
  std::string name;
  std::vector<double> values;  // One for each step.
};

std::string LineChart(const std::vector<std::string>& steps,
                      const std::vector<Series>& lines);

std::string Escaped(absl::string_view text);

}  // namespace drover::bench

#endif  // DROVER_BENCH_HARNESS_CHART_H_
