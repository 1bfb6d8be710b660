#include "bench/scaling/sweep.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/harness/measure.h"
#include "bench/scaling/workloads.h"

namespace drover::bench {

absl::StatusOr<Sweep> Sweep::Run(const Config& config, int rounds) {
  Sweep sweep;
  std::vector<int> counts;
  for (int count = 1; count < config.threads; count *= 2)
    counts.push_back(count);
  counts.push_back(config.threads);
  for (const int count : counts) sweep.workers.push_back(absl::StrCat(count));

  Burn(0);  // The first call measures the processor.
  for (const Workload& workload : Workloads()) {
    std::vector<std::vector<double>> nanos(counts.size());
    for (int round = 0; round < rounds; ++round) {
      for (size_t i = 0; i < counts.size(); ++i) {
        const int64_t share = config.smoke ? 64 : workload.leaves_per_core;
        const auto shares = std::bit_ceil(static_cast<uint32_t>(counts[i]));
        const Figure figure = workload.run(
            {counts[i], share * shares, [&] { Burn(workload.leaf_nanos); }});
        if (!figure.ok()) return figure.status();
        nanos[i].push_back(*figure);
      }
    }
    Series& series = sweep.speed_ups.emplace_back(Series{workload.name, {}});
    for (const std::vector<double>& each : nanos)
      series.values.push_back(Median(nanos[0]) / Median(each));
  }
  return sweep;
}

std::string Sweep::AsTable() const {
  std::string text =
      "The measured speed-up over one worker.\n\nworkers         ";
  for (const std::string& count : workers)
    absl::StrAppendFormat(&text, " %5s", count);
  for (const Series& series : speed_ups) {
    absl::StrAppendFormat(&text, "\n%-16s", series.name);
    for (const double value : series.values)
      absl::StrAppendFormat(&text, " %5.1f", value);
  }
  return text + "\n";
}

}  // namespace drover::bench
