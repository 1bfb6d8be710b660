#ifndef DROVER_BENCH_HARNESS_REPORT_H_
#define DROVER_BENCH_HARNESS_REPORT_H_

#include <string>
#include <vector>

#include "bench/harness/results.h"
#include "bench/harness/row.h"

namespace drover::bench {

// Returns the report as one HTML page that needs no other file.
std::string AsHtml(const std::vector<RowResult>& results, const Config& config);

// Returns only the report's first chart.
std::string AsSvg(const std::vector<RowResult>& results, const Config& config);

}  // namespace drover::bench

#endif  // DROVER_BENCH_HARNESS_REPORT_H_
