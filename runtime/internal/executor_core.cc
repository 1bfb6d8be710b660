#include "drover/runtime/internal/executor_core.h"

#include "absl/status/status.h"
#include "drover/runtime/internal/error_log.h"

namespace drover::internal {

void ReportError(ExecutorCore* host, const absl::Status& error) {
  if (host != nullptr) return host->Report(error);
  static constinit ErrorLog log;
  log.Write("a task outside any pool", error);
}

bool AnswersShutdown(const ExecutorCore* host, const absl::Status& error) {
  return absl::IsCancelled(error) && host != nullptr &&
         host->stop_token().stop_requested();
}

}  // namespace drover::internal
