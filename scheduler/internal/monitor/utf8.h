#ifndef DROVER_SCHEDULER_INTERNAL_MONITOR_UTF8_H_
#define DROVER_SCHEDULER_INTERNAL_MONITOR_UTF8_H_

#include <string>

#include "absl/strings/string_view.h"

namespace drover::internal {

// `text` with U+FFFD for each byte that is not part of valid UTF-8, which both
// JSON and Prometheus require.
std::string AsUtf8(absl::string_view text);

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_MONITOR_UTF8_H_
