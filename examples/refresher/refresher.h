// Keeps data from several backends fresh, with no thread held while waiting.

#ifndef DROVER_EXAMPLES_REFRESHER_REFRESHER_H_
#define DROVER_EXAMPLES_REFRESHER_REFRESHER_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/drover.h"

namespace refresh {

using Backend = std::function<drover::Future<std::string>()>;
using Replies = std::vector<absl::StatusOr<std::string>>;

struct Pace {
  absl::Duration period = absl::Seconds(30);
  absl::Duration timeout = absl::Seconds(2);  // Of each attempt.
  drover::RetryOptions retry = {.max_attempts = 5,
                                .backoff = absl::Milliseconds(500)};
};

// Each period, fetches from all `backends` at once and gives `publish` what
// each came to. It goes on until the returned future is cancelled.
drover::Future<void> KeepFresh(const drover::ScheduledExecutor& timers,
                               std::vector<Backend> backends,
                               std::function<void(Replies)> publish,
                               const Pace& pace = {});

}  // namespace refresh

#endif  // DROVER_EXAMPLES_REFRESHER_REFRESHER_H_
