#include "drover/scheduler/retry.h"

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace drover {

absl::Status RetryOptions::Validate() const {
  const char* const problem =
      max_attempts < 1                     ? "max_attempts must be at least 1"
      : backoff < absl::ZeroDuration()     ? "backoff is negative"
      : max_backoff < absl::ZeroDuration() ? "max_backoff is negative"
      : !(multiplier >= 1)                 ? "multiplier must be at least 1"
      : !(jitter >= 0 && jitter <= 1)      ? "jitter must be from 0 to 1"
                                           : nullptr;
  if (problem == nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("RetryOptions: ", problem));
}

}  // namespace drover
