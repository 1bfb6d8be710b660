#include "drover/scheduler/snapshot.h"

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace drover {

std::string RunningTask::ToString() const {
  if (suspended) return suspended->ToString();
  return absl::StrCat(
      name.empty() ? "a task"
                   : absl::StrCat("\"", absl::Utf8SafeCEscape(name), "\""),
      exact ? " for " : " for at least ",
      absl::FormatDuration(absl::Trunc(running_for, absl::Microseconds(1))),
      " on worker ", worker, " (thread ", thread_id, ")");
}

}  // namespace drover
