// What AutoTuner and AdaptiveSemaphore are told, and what they report.

#ifndef DROVER_SCHEDULER_TUNER_OPTIONS_H_
#define DROVER_SCHEDULER_TUNER_OPTIONS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/scheduler/diagnose.h"

namespace drover {

struct TunerOptions {
  // kInvalidArgument, naming the field, if one is out of range.
  absl::Status Validate() const;

  // The fewest and the most threads, or permits.
  int floor = 1;
  int ceiling = 256;

  SizingGoal goal = {};

  // How often to look: at least 100 ms.
  absl::Duration period = absl::Milliseconds(250);
};

struct TunerDecision {
  // For example: 4 -> 16 threads: Trying more, since tasks wait.
  std::string ToString() const;

  int from = 0;  // The present size.
  int to = 0;    // The new size.
  std::string reason = {};

  // The best size so far. It differs from `to` during an experiment.
  int best = 0;
  const char* unit = "threads";
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_TUNER_OPTIONS_H_
