#ifndef DROVER_SYNC_INTERNAL_DESCRIBE_H_
#define DROVER_SYNC_INTERNAL_DESCRIBE_H_

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace drover::sync_internal {

// Returns `the channel "jobs"`, say, or `a channel` if `name` is empty.
inline std::string Describe(absl::string_view kind, absl::string_view name) {
  if (name.empty()) return absl::StrCat("a ", kind);
  return absl::StrCat("the ", kind, " \"", absl::Utf8SafeCEscape(name), "\"");
}

}  // namespace drover::sync_internal

#endif  // DROVER_SYNC_INTERNAL_DESCRIBE_H_
