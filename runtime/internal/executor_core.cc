#include "drover/runtime/internal/executor_core.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "drover/runtime/internal/deadline.h"
#include "drover/runtime/internal/envelope.h"
#include "drover/runtime/internal/error_log.h"

namespace drover::internal {

EnvelopePtr ExecutorCore::NewEnvelope(TaskOptions&& options) {
  EnvelopePtr envelope = MakeEnvelope();
  absl::Duration left = options.timeout;
  if (options.deadline != absl::InfiniteFuture()) {
    left = std::min(left, options.deadline - WallClock());
  }
  if (left != absl::InfiniteDuration())
    envelope->deadline = After(Clock(), ToNanos(left));
  if (options.on_drop) envelope->reporter = Ref<ExecutorCore>::Share(this);
  envelope->options = std::move(options);
  return envelope;
}

EnvelopePtr ExecutorCore::MakeEnvelope() const {
  EnvelopePtr envelope(new Envelope);
  envelope->hooks = hooks_;
  if (hooks_ != nullptr) envelope->context = hooks_->capture();
  return envelope;
}

absl::Time ExecutorCore::WallClock() const { return absl::Now(); }

void ExecutorCore::EncloseEveryTask(const ContextHooks& hooks) {
  encloses_ = true;
  if (hooks.capture) hooks_ = std::make_shared<ContextHooks>(hooks);
}

void ExecutorCore::ShareContextWith(const ExecutorCore& other) {
  hooks_ = other.hooks_;
  encloses_ = hooks_ != nullptr;
}

int64_t CountSubmitted(const PoolStats& stats, int64_t running) {
  return stats.queued + running + stats.completed + stats.rejected +
         stats.ran_in_caller + stats.evicted + stats.expired + stats.shed +
         stats.cancelled + stats.handed_back;
}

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
