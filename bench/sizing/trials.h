// The two halves of //bench:tuning. Each prints its rows as it goes.

#ifndef DROVER_BENCH_SIZING_TRIALS_H_
#define DROVER_BENCH_SIZING_TRIALS_H_

#include <cstdio>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"

namespace drover::bench {

struct TrialConfig {
  bool Wants(const std::string& row) const {
    return absl::StrContains(row, filter);
  }

  std::string filter;
  // The trials' unit of time. It is shorter than a real second in a run that
  // only checks the program.
  absl::Duration second;
  bool verbose;
};

struct Score {
  void Add(bool met) {
    absl::PrintF("  %s\n", met ? "ok" : "MISSED");
    std::fflush(stdout);
    ++rows;
    misses += met ? 0 : 1;
  }

  int rows = 0;
  int misses = 0;
};

// Misconfigures pools on purpose, and follows Diagnose's advice.
void TryDiagnoses(const TrialConfig& config, Score& score);

// Sets AutoTuner against fixed sizes, and tries ShedByDelay below capacity.
void TryTuner(const TrialConfig& config, Score& score);

}  // namespace drover::bench

#endif  // DROVER_BENCH_SIZING_TRIALS_H_
