#include "bench/harness/results.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <regex>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "bench/harness/measure.h"
#include "bench/harness/row.h"

namespace drover::bench {
namespace {

std::string Range(const Spread& spread) {
  return absl::StrCat("(", Rounded(spread.least), " to ", Rounded(spread.most),
                      ")");
}

// For a row that has a serial time: the share of the workers' time that is not
// lost to the runtime.
std::string Efficiency(const RowResult& result, const Standing& standing,
                       const Config& config) {
  const auto serial =
      std::ranges::find(result.standings, "serial",
                        [](const Standing& s) { return s.entry->contender; });
  if (serial == result.standings.end() || &*serial == &standing) return "";
  return absl::StrFormat("; %.0f%% efficient", 100 * Median(serial->figures) /
                                                   Median(standing.figures) /
                                                   config.threads);
}

const char* NameOf(Side side) {
  return side == Side::kDrover ? "drover"
         : side == Side::kPeer ? "peer"
                               : "reference";
}

std::string AsJson(const std::optional<Spread>& spread) {
  if (!spread) return "null";
  return absl::StrFormat(R"({"median": %g, "min": %g, "max": %g})",
                         spread->median, spread->least, spread->most);
}

std::string AsJson(const RowResult& result) {
  std::vector<std::string> contenders;
  contenders.reserve(result.standings.size());
  for (const Standing& standing : result.standings) {
    contenders.push_back(absl::StrFormat(
        R"(    {"name": "%s", "side": "%s", "figure": %s, "ratio": %s, )"
        R"("rounds": [%s]})",
        standing.entry->contender, NameOf(standing.entry->side),
        AsJson(Spread::Of(standing.figures)), AsJson(result.RatioOf(standing)),
        absl::StrJoin(standing.figures, ", ")));
  }
  const Standing* const peer = result.FastestPeer();
  return absl::StrFormat(
      R"(  {"id": "%s", "title": "%s", "unit": "%s", "fastest_peer": %s, )"
      R"("cache_line_round_trip_ns": %s, "contenders": [)"
      "\n%s]}",
      result.row->id, result.row->title, result.row->unit,
      peer != nullptr ? absl::StrCat("\"", peer->entry->contender, "\"")
                      : "null",
      AsJson(Spread::Of(result.round_trips)), absl::StrJoin(contenders, ",\n"));
}

}  // namespace

std::string Rounded(double value) {
  const int decimals = value < 1 ? 3 : value < 10 ? 2 : value < 100 ? 1 : 0;
  return absl::StrFormat("%.*f", decimals, value);
}

Spread Spread::Of(const std::vector<double>& values) {
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  return {Median(values), *least, *most};
}

const Standing* RowResult::FastestPeer() const {
  const Standing* fastest = nullptr;
  for (const Standing& standing : standings) {
    if (standing.entry->side == Side::kPeer &&
        (fastest == nullptr ||
         Median(standing.figures) < Median(fastest->figures))) {
      fastest = &standing;
    }
  }
  return fastest;
}

std::optional<Spread> RowResult::RatioOf(const Standing& standing) const {
  const Standing* const peer = FastestPeer();
  if (peer == nullptr) return std::nullopt;
  std::vector<double> ratios;
  for (size_t round = 0; round < standing.figures.size(); ++round) {
    if (standing.figures[round] <= 0) return std::nullopt;
    ratios.push_back(peer->figures[round] / standing.figures[round]);
  }
  return Spread::Of(ratios);
}

std::string AsTable(const std::vector<RowResult>& results,
                    const Config& config) {
  std::string text;
  for (const RowResult& result : results) {
    absl::StrAppendFormat(&text, "\n%s: %s\n", result.row->id,
                          result.row->title);
    for (const Standing& standing : result.standings) {
      const Spread figure = Spread::Of(standing.figures);
      std::string verdict;
      if (&standing == result.FastestPeer()) {
        verdict = "fastest peer";
      } else if (const std::optional<Spread> ratio = result.RatioOf(standing)) {
        verdict = absl::StrCat(Rounded(ratio->median), "x ", Range(*ratio));
      }
      absl::StrAppend(&verdict, Efficiency(result, standing, config));
      absl::StrAppendFormat(&text, "  %-9s %-31s %7s %-2s %-19s %s\n",
                            NameOf(standing.entry->side),
                            standing.entry->contender, Rounded(figure.median),
                            result.row->unit, Range(figure), verdict);
    }
    absl::StrAppendFormat(&text, "  cache line round trip %s ns\n",
                          Range(Spread::Of(result.round_trips)));
  }
  return text;
}

std::string AsSummary(const std::vector<RowResult>& results) {
  std::string text = "\nSummary\n";
  for (const RowResult& result : results) {
    const std::regex headline(result.row->headline);
    const Standing* best = nullptr;
    double best_ratio = 0;
    for (const Standing& standing : result.standings) {
      const std::optional<Spread> ratio = result.RatioOf(standing);
      if (standing.entry->side == Side::kDrover && ratio &&
          ratio->median > best_ratio &&
          std::regex_match(standing.entry->contender, headline)) {
        best = &standing;
        best_ratio = ratio->median;
      }
    }
    if (best == nullptr) continue;
    absl::StrAppendFormat(&text, "  %-20s %6sx  %s against %s\n",
                          result.row->id, Rounded(best_ratio),
                          best->entry->contender,
                          result.FastestPeer()->entry->contender);
  }
  return text;
}

std::string AsJson(const std::vector<RowResult>& results,
                   const Config& config) {
  return absl::StrFormat(
      "{\"threads\": %d, \"cpus\": %d, \"compiler\": \"%s\", \"rows\": "
      "[\n%s]}\n",
      config.threads, UsableCpus().size(), __VERSION__,
      absl::StrJoin(results, ",\n", [](std::string* out, const RowResult& row) {
        out->append(AsJson(row));
      }));
}

}  // namespace drover::bench
