// Compares Drover with its peers.

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <regex>
#include <string>
#include <tuple>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/measure.h"
#include "bench/program.h"
#include "bench/results.h"
#include "bench/rounds.h"
#include "bench/row.h"
#include "drover/runtime/cpus.h"

ABSL_FLAG(std::string, filter, "",
          "Run only where this regular expression is found in "
          "\"row/contender\", such as ^execute/ or fib|skynet");
ABSL_FLAG(int, threads, drover::AvailableCpus(), "Workers in each pool");
ABSL_FLAG(int, rounds, 5, "How often each contender runs each row");
ABSL_FLAG(std::string, json, "",
          "Also write the results to this file as JSON; with -, write only "
          "that, to standard output");
ABSL_FLAG(int, scale, 1,
          "1, or 10 for ten times the work, to see how cost grows");
ABSL_FLAG(bool, smoke, false,
          "Do very little work: checks the results, but the figures mean "
          "nothing");

namespace drover::bench {
namespace {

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

absl::Status Compare() {
  const Config config = {absl::GetFlag(FLAGS_threads),
                         absl::GetFlag(FLAGS_smoke),
                         absl::GetFlag(FLAGS_scale)};
  const int rounds = absl::GetFlag(FLAGS_rounds);
  const std::string json = absl::GetFlag(FLAGS_json);
  if (config.threads < 1 || config.threads > 1024) {
    return absl::InvalidArgumentError("--threads must be from 1 to 1024");
  }
  if (config.scale != 1 && config.scale != 10) {
    return absl::InvalidArgumentError("--scale must be 1 or 10");
  }
  if (rounds < 1 || rounds > 1000) {
    return absl::InvalidArgumentError("--rounds must be from 1 to 1000");
  }
  std::vector<RowResult> results;
  try {
    results = Select(std::regex(absl::GetFlag(FLAGS_filter)));
  } catch (const std::regex_error& error) {
    return absl::InvalidArgumentError(absl::StrCat("--filter: ", error.what()));
  }
  if (results.empty()) {
    return absl::InvalidArgumentError(
        "--filter matches no row or contender; --help lists the rows");
  }
  const bool to_file = !json.empty() && json != "-";
  absl::Status unwritable =
      absl::InvalidArgumentError("--json: cannot write " + json);
  if (to_file && !std::ofstream(json, std::ios::app)) return unwritable;
#ifndef __OPTIMIZE__
  if (!config.smoke) {
    return absl::FailedPreconditionError(
        "this build is not optimised; use `bazel run` or `-c opt`");
  }
#endif

  if (absl::Status status = RunRounds(results, rounds, config); !status.ok()) {
    return status;
  }
  if (json == "-") {
    absl::PrintF("%s", AsJson(results, config));
    return absl::OkStatus();
  }
  absl::PrintF(
      "%d workers on %d CPUs. Medians of %d rounds, with their ranges.\n"
      "A ratio is the fastest peer's figure over the contender's in the same "
      "round, so above 1 is better.\n%s",
      config.threads, UsableCpus().size(), rounds, AsTable(results));
  if (to_file &&
      !(std::ofstream(json) << AsJson(results, config) << std::flush)) {
    return unwritable;
  }
  return absl::OkStatus();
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
