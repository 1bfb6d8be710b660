// PoolOptions as the text of a flag.

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/scheduler/pool_options.h"

namespace drover {
namespace {

template <class Options, class Visitor>
void ForEachField(Options& options, Visitor visit) {
  visit("name", options.name);
  visit("core_threads", options.core_threads);
  visit("max_threads", options.max_threads);
  visit("queue_capacity", options.queue_capacity);
  visit("keep_alive", options.keep_alive);
  visit("max_timers", options.max_timers);
  visit("max_spare_threads", options.max_spare_threads);
}

std::string Squeezed(absl::string_view text) {
  return absl::AsciiStrToLower(absl::StrReplaceAll(text, {{" ", ""}}));
}

// Each Parse returns null on success, or else a description of valid text.

const char* Parse(absl::string_view text, std::string& name) {
  return absl::CUnescape(text, &name) ? nullptr : "text with C escapes";
}

const char* Parse(absl::string_view text, int& number) {
  return absl::SimpleAtoi(text, &number) && number >= 0 ? nullptr : "a count";
}

const char* Parse(absl::string_view text, int64_t& bound) {
  bound = kUnbounded;
  return Squeezed(text) == "unbounded" ||
                 (absl::SimpleAtoi(text, &bound) && bound >= 0)
             ? nullptr
             : "a count or \"unbounded\"";
}

const char* Parse(absl::string_view text, absl::Duration& duration) {
  return absl::ParseDuration(Squeezed(text), &duration) &&
                 duration >= absl::ZeroDuration()
             ? nullptr
             : "a duration such as 30s or 500ms";
}

// Each Format returns an empty string for a field that is left out.

std::string Format(const std::string& name) {
  std::string text =
      absl::StrReplaceAll(absl::Utf8SafeCEscape(name), {{",", "\\054"}});
  if (text.ends_with(' ')) text.replace(text.size() - 1, 1, "\\040");
  if (text.starts_with(' ')) text.replace(0, 1, "\\040");
  return text;
}

std::string Format(int64_t number) {
  return number == PoolOptions::kUnset ? ""
         : number == kUnbounded        ? "unbounded"
                                       : absl::StrCat(number);
}

std::string Format(absl::Duration duration) {
  return duration == PoolOptions::kUnsetDuration
             ? ""
             : absl::FormatDuration(duration);
}

// Returns a description of the problem, or an empty string if there is none.
std::string ParseField(const std::string& key, absl::string_view value,
                       PoolOptions& options) {
  std::vector<absl::string_view> others;
  bool known = false;
  const char* expected = nullptr;
  ForEachField(options, [&](absl::string_view name, auto& field) {
    others.push_back(name);
    if (name != key) return;
    known = true;
    expected = Parse(value, field);
  });
  if (!known) {
    return absl::StrCat("unknown key \"", absl::CHexEscape(key),
                        "\"; the keys are ", absl::StrJoin(others, ", "));
  }
  if (expected == nullptr) return "";
  return absl::StrCat(key, " must be ", expected, ", not \"",
                      absl::CHexEscape(value), "\"");
}

}  // namespace

bool AbslParseFlag(absl::string_view text, PoolOptions* options,
                   std::string* error) {
  PoolOptions parsed;
  std::set<std::string> seen;
  for (const absl::string_view item :
       absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const std::pair<absl::string_view, absl::string_view> halves =
        absl::StrSplit(item, absl::MaxSplits('=', 1));
    const std::string key =
        absl::AsciiStrToLower(absl::StripAsciiWhitespace(halves.first));
    *error = ParseField(key, absl::StripAsciiWhitespace(halves.second), parsed);
    if (error->empty() && !seen.insert(key).second) {
      *error = key + " is given twice";
    }
    if (!error->empty()) return false;
  }
  *error = std::string(parsed.Validate().message());
  if (error->empty()) *options = std::move(parsed);
  return error->empty();
}

std::string AbslUnparseFlag(const PoolOptions& options) {
  std::vector<std::string> items;
  ForEachField(options, [&](absl::string_view name, const auto& field) {
    const std::string value = Format(field);
    if (!value.empty()) items.push_back(absl::StrCat(name, "=", value));
  });
  return absl::StrJoin(items, ",");
}

}  // namespace drover
