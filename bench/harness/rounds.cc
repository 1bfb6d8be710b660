#include "bench/harness/rounds.h"

#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/harness/measure.h"
#include "benchmark/benchmark.h"

namespace drover::bench {
namespace {

// Discards Google Benchmark's output, since the trials record their own
// figures, in their rows' units.
class SilentReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

template <class Step>
void Register(const std::string& name, const Step& step) {
  benchmark::RegisterBenchmark(name, [step](benchmark::State& state) {
    while (state.KeepRunning()) step();
  })->Iterations(1);
}

Figure InOwnProcess(const std::string& trial, const Config& config) {
  return FigureFrom(absl::StrFormat(
      "/proc/%d/exe '--trial=%s' --threads=%d --scale=%d --smoke=%d", getpid(),
      trial, config.threads, config.scale, config.smoke));
}

void ShowProgress(const std::string& text) {
  const bool terminal = isatty(STDERR_FILENO) != 0;
  absl::FPrintF(stderr, "%s%s", text, terminal ? "\x1b[K\r" : "\n");
}

}  // namespace

absl::Status RunRounds(std::vector<RowResult>& results, int rounds,
                       const Config& config) {
  absl::Status status;
  for (int round = 0; round < rounds; ++round) {
    for (RowResult& result : results) {
      if (round >= result.row->max_rounds) continue;
      const auto probe = [&result] {
        result.round_trips.push_back(CacheLineRoundTripNanos());
      };
      Register("before", [=, &result] {
        ShowProgress(absl::StrFormat("round %d of %d: %s", round + 1, rounds,
                                     result.row->id));
        probe();
      });
      const size_t count = result.standings.size();
      for (size_t i = 0; i < count; ++i) {
        Standing& standing =
            result.standings[(i + static_cast<size_t>(round)) % count];
        const std::string name =
            absl::StrCat(result.row->id, "/", standing.entry->contender);
        Register(name, [name, &result, &standing, &config, &status] {
          if (!status.ok()) return;
          const Figure figure = result.row->own_process
                                    ? InOwnProcess(name, config)
                                    : standing.entry->trial(config);
          if (figure.ok()) return standing.figures.push_back(*figure);
          status = absl::InternalError(
              absl::StrCat(name, ": ", figure.status().message()));
        });
      }
      Register("after", probe);
    }
  }
  SilentReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter, "all");
  benchmark::ClearRegisteredBenchmarks();
  ShowProgress("");
  return status;
}

}  // namespace drover::bench
