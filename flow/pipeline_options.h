// What can be said about a pipeline, and what it reports.

#ifndef DROVER_FLOW_PIPELINE_OPTIONS_H_
#define DROVER_FLOW_PIPELINE_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "drover/runtime/task_options.h"

namespace drover {

struct PipelineReport {
  struct Stage {
    // The name that it was given, or else "source", "stage 1" and so on.
    std::string name;
    int64_t items = 0;    // How many it was called for, or the source gave.
    absl::Duration busy;  // The sum of its calls, with the futures they return.

    // The share of the time that the stage would need even if no other held it
    // up. A parallel one can spread its calls over the threads, and its futures
    // over the items in flight.
    double utilization = 0;
  };

  absl::Duration elapsed;
  std::vector<Stage> stages;  // The source comes first.
  size_t bottleneck = 0;      // The stage of the highest utilization.
};

struct PipelineOptions {
  // How many items may be between the start of the source's call and the end of
  // the last stage's. By default it is four times the parallelism.
  std::optional<int64_t> max_in_flight = std::nullopt;

  // How many threads the pipeline may use at once. By default it is the
  // executor's parallelism(). A stage that has returned a future uses none.
  std::optional<int> parallelism = std::nullopt;

  // If set, every call of a stage is timed, and this is called as the pipeline
  // ends, with or without an error. It is not called if it never started.
  absl::AnyInvocable<void(const PipelineReport&)> on_report = nullptr;

  // For the task by which the pipeline is admitted.
  TaskOptions task = {};
};

}  // namespace drover

#endif  // DROVER_FLOW_PIPELINE_OPTIONS_H_
