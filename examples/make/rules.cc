#include "examples/make/rules.h"

#include <sys/types.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"

namespace mini_make {
namespace {

using Views = std::vector<absl::string_view>;

// Stops after the first NUL byte, so that a binary file is refused quickly.
absl::StatusOr<std::string> ReadText(const std::string& path) {
  const std::string problem = "cannot read " + path;
  std::FILE* const file = std::fopen(path.c_str(), "r");
  if (file == nullptr) return absl::ErrnoToStatus(errno, problem);
  char* text = nullptr;
  size_t capacity = 0;
  const absl::Cleanup release = [&] {
    std::free(text);
    std::fclose(file);
  };
  const ssize_t size = getdelim(&text, &capacity, '\0', file);
  if (std::ferror(file) != 0 || (size < 0 && std::feof(file) == 0)) {
    return absl::ErrnoToStatus(errno, problem);
  }
  return size < 0 ? std::string()
                  : std::string(text, static_cast<size_t>(size));
}

Views Words(absl::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

}  // namespace

absl::StatusOr<std::vector<Rule>> ReadRules(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadText(path);
  if (!text.ok()) return text.status();
  const auto error = [&path](int line, const auto&... problem) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ":", line, ": ", problem...));
  };

  std::vector<Rule> rules;
  std::vector<Views> dependencies;
  std::map<absl::string_view, size_t> positions;
  int line = 0;
  for (absl::string_view content : absl::StrSplit(*text, '\n')) {
    ++line;
    content = absl::StripAsciiWhitespace(content);
    if (content.empty()) continue;
    if (content.back() == '\0')
      return error(line, "a NUL byte; this is not a text file");
    if (content.front() == '#') continue;
    const Views fields = absl::StrSplit(content, absl::MaxSplits(':', 2));
    const Views names = Words(fields[0]);
    if (fields.size() != 3 || names.size() != 1) {
      return error(line, "expected NAME: DEPENDENCY...: COMMAND");
    }
    const auto [entry, is_new] = positions.emplace(names[0], rules.size());
    if (!is_new) {
      return error(line, "\"", names[0], "\" is already defined on line ",
                   rules[entry->second].line);
    }
    rules.push_back({line, std::string(names[0]), std::string(fields[2])});
    dependencies.push_back(Words(fields[1]));
  }

  for (size_t i = 0; i < rules.size(); ++i) {
    for (const absl::string_view name : dependencies[i]) {
      const auto entry = positions.find(name);
      if (entry == positions.end()) {
        return error(rules[i].line, "unknown dependency \"", name, "\"");
      }
      rules[i].dependencies.push_back(entry->second);
    }
  }
  return rules;
}

}  // namespace mini_make
