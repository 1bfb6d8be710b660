#ifndef DROVER_SCHEDULER_TIMER_OPTIONS_H_
#define DROVER_SCHEDULER_TIMER_OPTIONS_H_

#include "drover/runtime/internal/base/standard.h"

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "drover/runtime/task_options.h"

namespace drover {

// What a fixed-rate task does about ticks that passed before its run had ended.
enum class MissedTicks : uint8_t {
  kSkip,   // Waits for the next tick that is still ahead.
  kDelay,  // Runs once now, and counts its periods from there.
  kBurst,  // Runs once for each, back to back.
};

enum class OnError : uint8_t {
  kContinue,  // The error goes to the error handler.
  kStop,      // The error ends the series, and goes to its future.
};

// For periodic tasks.
struct TimerOptions {
  MissedTicks missed_ticks = MissedTicks::kSkip;

  // Each run is delayed by a random time up to this. The delays do not
  // accumulate from run to run.
  absl::Duration jitter = absl::ZeroDuration();

  OnError on_error = OnError::kContinue;

  // As in TaskOptions, for every run.
  std::string name = {};
  Priority priority = Priority::kNormal;
  uint64_t tag = 0;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_TIMER_OPTIONS_H_
