// Compares Drover with its peers. docs/benchmarks.md has the method and
// results.

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <regex>
#include <string>
#include <tuple>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/harness/chart.h"
#include "bench/harness/measure.h"
#include "bench/harness/program.h"
#include "bench/harness/report.h"
#include "bench/harness/results.h"
#include "bench/harness/rounds.h"
#include "bench/harness/row.h"
#include "bench/scaling/sweep.h"
#include "drover/runtime/cpus.h"

ABSL_FLAG(std::string, filter, "",
          "Run only where this regular expression is found in "
          "\"row/contender\", such as ^execute/ or fib|skynet");
ABSL_FLAG(bool, all, false,
          "Without --filter, run every row instead of the main ones");
ABSL_FLAG(int, threads, drover::AvailableCpus(), "Workers in each pool");
ABSL_FLAG(int, rounds, 5, "How often each contender runs each row");
ABSL_FLAG(std::string, json, "",
          "Also write the results to this file as JSON; with -, write only "
          "that, to standard output");
ABSL_FLAG(std::string, report, "",
          "Also write an HTML page with charts to this file");
ABSL_FLAG(std::string, chart, "",
          "Also write the chart of ratios to this file as SVG");
ABSL_FLAG(std::string, sweep, "",
          "Instead of the rows, measure the speed-up of the workloads of "
          "//bench:scaling from 1 to --threads workers, and write a chart to "
          "this file as SVG");
ABSL_FLAG(std::string, trial, "",
          "Run this \"row/contender\" once, and print only its figure");
ABSL_FLAG(int, scale, 1,
          "1, or 10 for ten times the work, to see how cost grows");
ABSL_FLAG(bool, smoke, false,
          "Do very little work: checks the results, but the figures mean "
          "nothing");

namespace drover::bench {
namespace {

// One or two rows of each kind, won or lost. Their summary fits a screen.
constexpr char kMainRows[] =
    "^(execute|execute_options|futures|round_trip|round_trip_idle|fib|"
    "group_1000|for_10k|for_skewed|sort|timers|queue_2_2|await_ready|channel_1_"
    "1|"
    "rerun_random|pipeline|trickle_cpu|idle_bytes|nested|work_10us)/";

std::vector<RowResult> Select(const std::regex& filter) {
  std::ranges::sort(Entries(), {}, [](const Entry& entry) {
    return std::tie(entry.side, entry.contender);
  });
  std::vector<RowResult> results;
  for (const Row& row : Rows()) {
    RowResult result = {&row};
    for (const Entry& entry : Entries()) {
      if (entry.row == row.id &&
          std::regex_search(row.id + "/" + entry.contender, filter)) {
        result.standings.push_back({&entry});
      }
    }
    if (!result.standings.empty()) results.push_back(result);
  }
  return results;
}

absl::Status RunTrial(const std::string& name, const Config& config) {
  for (const Entry& entry : Entries()) {
    if (entry.row + "/" + entry.contender != name) continue;
    const Figure figure = entry.trial(config);
    if (figure.ok()) absl::PrintF("%g\n", *figure);
    return figure.status();
  }
  return absl::InvalidArgumentError("--trial: there is no " + name);
}

struct Output {
  absl::Status Write(const std::string& text, std::ios::openmode mode) const {
    if (std::ofstream(path, mode) << text << std::flush) {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError(
        absl::StrCat("--", flag, ": cannot write ", path));
  }

  const char* flag;
  std::string path;
  std::string (*render)(const std::vector<RowResult>&, const Config&);
};

absl::Status RunSweep(const std::string& path, const Config& config,
                      int rounds) {
  const Output chart = {"sweep", path, nullptr};
  if (absl::Status status = chart.Write("", std::ios::app); !status.ok())
    return status;
  const absl::StatusOr<Sweep> sweep = Sweep::Run(config, rounds);
  if (!sweep.ok()) return sweep.status();
  absl::PrintF("%s", sweep->AsTable());
  return chart.Write(LineChart(sweep->workers, sweep->speed_ups),
                     std::ios::trunc);
}

absl::Status Compare() {
  const Config config = {absl::GetFlag(FLAGS_threads),
                         absl::GetFlag(FLAGS_smoke),
                         absl::GetFlag(FLAGS_scale)};
  const int rounds = absl::GetFlag(FLAGS_rounds);
  absl::Status status = InRange("threads", config.threads, 1, 1024);
  status.Update(InRange("rounds", rounds, 1, 1000));
  if (config.scale != 1 && config.scale != 10) {
    status.Update(absl::InvalidArgumentError("--scale must be 1 or 10"));
  }
  if (!status.ok()) return status;
  if (const std::string path = absl::GetFlag(FLAGS_sweep); !path.empty()) {
    return RunSweep(path, config, rounds);
  }
  if (const std::string trial = absl::GetFlag(FLAGS_trial); !trial.empty()) {
    return RunTrial(trial, config);
  }

  std::vector<RowResult> results;
  std::string filter = absl::GetFlag(FLAGS_filter);
  if (filter.empty() && !absl::GetFlag(FLAGS_all)) filter = kMainRows;
  try {
    results = Select(std::regex(filter));
  } catch (const std::regex_error& error) {
    return absl::InvalidArgumentError(absl::StrCat("--filter: ", error.what()));
  }
  if (results.empty()) {
    return absl::InvalidArgumentError(
        "--filter matches no row or contender; --help lists the rows");
  }
  const bool only_json = absl::GetFlag(FLAGS_json) == "-";
  std::vector<Output> outputs = {
      {"json", only_json ? "" : absl::GetFlag(FLAGS_json), AsJson},
      {"report", absl::GetFlag(FLAGS_report), AsHtml},
      {"chart", absl::GetFlag(FLAGS_chart), AsSvg}};
  std::erase_if(outputs,
                [](const Output& output) { return output.path.empty(); });
  for (const Output& output : outputs) {
    status.Update(output.Write("", std::ios::app));
  }
#ifndef __OPTIMIZE__
  if (!config.smoke) {
    status.Update(absl::FailedPreconditionError(
        "this build is not optimised; use `bazel run` or `-c opt`"));
  }
#endif
  if (status.ok()) status = RunRounds(results, rounds, config);
  if (!status.ok()) return status;

  if (only_json) {
    absl::PrintF("%s", AsJson(results, config));
  } else {
    absl::PrintF(
        "%d workers on %d CPUs. Medians of %d rounds, with their ranges.\n"
        "A ratio is the fastest peer's figure over the contender's in the same "
        "round, so above 1 is better.\n%s%s",
        config.threads, UsableCpus().size(), rounds, AsTable(results, config),
        AsSummary(results));
  }
  for (const Output& output : outputs) {
    status.Update(
        output.Write(output.render(results, config), std::ios::trunc));
  }
  return status;
}

}  // namespace
}  // namespace drover::bench

int main(int argc, char** argv) {
  std::string usage = "compares Drover with its peers on these rows:\n";
  for (const drover::bench::Row& row : drover::bench::Rows()) {
    absl::StrAppendFormat(&usage, "\n  %-20s %s", row.id, row.title);
  }
  return drover::bench::RunProgram(argc, argv, usage, drover::bench::Compare);
}
