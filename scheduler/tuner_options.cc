#include "drover/scheduler/tuner_options.h"

#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "drover/scheduler/pool_options.h"

namespace drover {

absl::Status TunerOptions::Validate() const {
  if (floor < 1 || ceiling < floor || ceiling > PoolOptions::kMaxThreads) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "floor (%d) and ceiling (%d) must be in that order, from 1 to %d",
        floor, ceiling, PoolOptions::kMaxThreads));
  }
  if (period < absl::Milliseconds(100)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "period (", absl::FormatDuration(period), ") must be at least 100ms"));
  }
  return goal.Validate();
}

std::string TunerDecision::ToString() const {
  return absl::StrCat(from, to == from ? "" : absl::StrCat(" -> ", to), " ",
                      unit, ": ", reason);
}

}  // namespace drover
