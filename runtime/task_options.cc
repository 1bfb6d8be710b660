#include "drover/runtime/task_options.h"

#include <string>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "drover/runtime/internal/task/outcome.h"

namespace drover {

std::string TaskNameOf(const absl::Status& error) {
  return std::string(
      error.GetPayload(internal::kTaskNameUrl).value_or(absl::Cord()));
}

}  // namespace drover
