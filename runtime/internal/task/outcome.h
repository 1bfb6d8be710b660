// How a task ended, and where its error goes if no code reads it.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_OUTCOME_H_
#define DROVER_RUNTIME_INTERNAL_TASK_OUTCOME_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/ref.h"

namespace drover::internal {

class ExecutorCore;
struct TaskMetadata;

// The payload in which a reported error carries its task's name.
inline constexpr absl::string_view kTaskNameUrl = "drover/task_name";

// Takes errors that nobody else will see. Every executor is one.
class ErrorSink : public RefCounted<ErrorSink> {
 public:
  virtual ~ErrorSink() = default;

  virtual void Report(const absl::Status& error) = 0;

  // These say whether reports reach an executor's error handler, and whether
  // the sink adds a task's name to them.
  virtual bool has_executor() const { return true; }
  virtual bool has_name() const { return false; }
};

struct Outcome {
  void ReportUnread() const {
    if (sink) sink->Report(status);
  }

  absl::Status status = {};

  // Where the outcome is reported if nobody reads it. Null if there is nothing
  // to report, as for a cancellation that the user asked for. With an OK
  // status, it reports the errors inside the value.
  Ref<ErrorSink> sink = {};
};

// The sink for an error of a task of `host`. Without a host, errors go to
// standard error. Both arguments may be null.
Ref<ErrorSink> SinkFor(ExecutorCore* host,
                       const TaskMetadata* metadata = nullptr);

// Called when a task passes on an error from another future. Gives the error
// the task's name and the executor `host`, unless it already has its own.
void Attribute(Outcome& outcome, ExecutorCore* host,
               const TaskMetadata* metadata);

// The sink for a value that holds `results`, as that of WhenAll does. It is
// null if none of them has anything to report.
Ref<ErrorSink> SinkForAll(std::vector<Outcome> results);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_OUTCOME_H_
