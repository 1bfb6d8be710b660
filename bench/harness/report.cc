#include "bench/harness/report.h"

#include <sys/utsname.h>

#include <algorithm>
#include <map>
#include <optional>
#include <regex>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "bench/harness/chart.h"
#include "bench/harness/measure.h"

namespace drover::bench {
namespace {

bool Matches(const std::string& text, const char* pattern) {
  return std::regex_match(text, std::regex(pattern));
}

std::string Section(absl::string_view title, absl::string_view note,
                    absl::string_view body) {
  return body.empty()
             ? ""
             : absl::StrCat("<h2>", title, "</h2>\n<p>", note, "</p>\n", body);
}

// The figures of `rows`, which have one unit, for `contenders`.
std::string Figures(const std::vector<RowResult>& results, const char* rows,
                    const char* contenders) {
  std::vector<Mark> marks;
  std::string unit;
  for (const RowResult& result : results) {
    if (!Matches(result.row->id, rows)) continue;
    unit = result.row->unit;
    for (const auto& [entry, figures] : result.standings) {
      const Spread spread = Spread::Of(figures);
      if (spread.least <= 0 || !Matches(entry->contender, contenders)) continue;
      marks.push_back(
          {entry->row, entry->contender, spread, entry->side == Side::kDrover});
    }
  }
  return marks.empty() ? "" : RangeChart(marks, unit);
}

std::string Sweep(const std::vector<RowResult>& results) {
  std::vector<std::string> steps;
  std::vector<Series> lines;
  for (const int threads : SweptThreads()) {
    const auto result =
        std::ranges::find(results, ThreadsRowId(threads),
                          [](const RowResult& r) { return r.row->id; });
    if (result == results.end()) continue;
    for (const auto& [entry, figures] : result->standings) {
      if (steps.empty()) lines.push_back({entry->contender, {}});
      const auto line =
          std::ranges::find(lines, entry->contender, &Series::name);
      if (line != lines.end() && line->values.size() == steps.size()) {
        line->values.push_back(1 / Median(figures));
      }
    }
    steps.push_back(absl::StrCat(threads));
  }
  return steps.empty() ? "" : LineChart(steps, lines);
}

std::string Machine(const std::vector<RowResult>& results,
                    const Config& config) {
  utsname system = {};
  uname(&system);
  std::string text = absl::StrFormat(
      "%s, %d CPUs, %s %s. %d workers; medians of %d rounds with their "
      "ranges.%s Compiler %s",
      ProcField("/proc/cpuinfo", "model name"), UsableCpus().size(),
      system.sysname, system.release, config.threads,
      results[0].standings[0].figures.size(),
      config.smoke ? " A smoke run: the figures mean nothing." : "",
      __VERSION__);
  for (const auto& [name, version] : Versions()) {
    absl::StrAppend(&text, "; ", name, " ", version);
  }
  return Escaped(text) + ".";
}

}  // namespace

std::string AsSvg(const std::vector<RowResult>& results,
                  const Config& /*config*/) {
  std::vector<Mark> marks;
  for (const RowResult& result : results) {
    for (const Standing& standing : result.standings) {
      const std::optional<Spread> ratio = result.RatioOf(standing);
      if (!ratio || ratio->least <= 0 ||
          standing.entry->side != Side::kDrover ||
          !Matches(standing.entry->contender, result.row->headline.c_str())) {
        continue;
      }
      marks.push_back({result.row->id,
                       absl::StrCat(standing.entry->contender, " / ",
                                    result.FastestPeer()->entry->contender),
                       *ratio, true});
    }
  }
  return RangeChart(marks, "x");
}

std::string AsHtml(const std::vector<RowResult>& results,
                   const Config& config) {
  return absl::StrCat(
      R"(<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><title>Drover beside its peers</title>
<style>body{font:15px/1.5 sans-serif;max-width:860px;margin:2em auto;padding:0 1em;color:#222}
pre{font-size:11px;overflow-x:auto}</style>
<h1>Drover beside its peers</h1>
<p>)",
      Machine(results, config), "</p>\n",
      Section("Against the fastest C++ peer",
              "The peer's figure over Drover's in the same round. Drover leads "
              "to the right of 1x, and red rows are lost.",
              AsSvg(results, config)),
      Section("Lock-free and mutex queues",
              "Time for each item: the bare queues, and then inside a fixed "
              "pool. Less is better.",
              Figures(results, "queue.*", ".*") +
                  Figures(results, "execute(_1_worker|_2_producers)?",
                          "fixed.*|mutex pool")),
      Section("Latency", "Less is better.",
              Figures(results, "round_trip.*|half_load|timer_lateness",
                      "(?!fixed,|single).*")),
      Section("Throughput against threads",
              "Millions of 1 us tasks a second from one submitter, by the "
              "number of workers.",
              Sweep(results)),
      Section(
          "Every figure", "Less is better.",
          absl::StrCat("<pre>", Escaped(AsTable(results, config)), "</pre>\n")),
      "</html>\n");
}

}  // namespace drover::bench
