// How a task ended, and where its error goes if no code reads it.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_OUTCOME_H_
#define DROVER_RUNTIME_INTERNAL_TASK_OUTCOME_H_

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/ref.h"

namespace drover::internal {

class ExecutorCore;
class TaskMetadata;

// The payload in which a reported error carries its task's name.
inline constexpr absl::string_view kTaskNameUrl = "drover/task_name";

// Takes errors that nobody else will see. Every executor is one. A sink that
// travels with a value may take that value too, if nobody reads it.
class ErrorSink : public RefCounted<ErrorSink> {
 public:
  virtual ~ErrorSink() = default;

  virtual void Report(const absl::Status& error) = 0;

  // Called with a value that nobody has read, just before it is destroyed.
  virtual void GiveBack(void* /*value*/) {}

  // These say whether Report and GiveBack do anything. They take constant time.
  virtual bool has_errors() const { return true; }
  virtual bool takes_back() const { return false; }

  // Whether reports reach an executor's error handler.
  virtual bool has_executor() const { return true; }

  // The task's name that the sink adds to reports, if any.
  virtual absl::string_view name() const { return {}; }
  bool has_name() const { return !name().empty(); }
};

struct Outcome {
  void ReportUnread() const {
    if (sink) sink->Report(status);
  }

  absl::Status status = {};

  // Where the outcome is reported if nobody reads it. Null if there is nothing
  // to report, as for a cancellation that the user asked for. With an OK
  // status, it reports the errors inside the value, and takes back what was
  // lent to it. It then knows the value's type, and must stay with the value.
  Ref<ErrorSink> sink = {};
};

// The sink for an error of a task of `host`. Without a host, errors go to
// standard error. Both arguments may be null.
Ref<ErrorSink> SinkFor(ExecutorCore* host,
                       const TaskMetadata* metadata = nullptr);

// Called when a task passes on an error from another future. Gives the error
// the task's name and the executor `host`, unless it already has its own. An
// error with no executor that only answers ShutdownNow loses its sink instead.
void Attribute(Outcome& outcome, ExecutorCore* host,
               const TaskMetadata* metadata);

// These two keep the name of the task that failed while its error passes
// through code that handles only a Status. The first moves the name from the
// sink to a payload. The second moves it back, or else uses SinkFor.
absl::Status ToNamedStatus(Outcome outcome);
Outcome FromNamedStatus(absl::Status error, ExecutorCore* host,
                        const TaskMetadata* metadata);

// Returns a sink that reports what `sink` does, and takes back nothing. So it
// may travel with a value of any type.
Ref<ErrorSink> ReportingOnly(Ref<ErrorSink> sink);

// The outcomes of the parts of a value that holds several results, as that of
// WhenAll does.
class InnerOutcomes {
 public:
  // Calls GiveBack on `sink` with the part of `whole` that has that index.
  using GiveBackPart = void (*)(void* whole, size_t index, ErrorSink& sink);

  // Must be called for each part, in order.
  void Add(const Outcome& outcome) {
    if (outcome.sink) parts_.push_back({count_, outcome});
    ++count_;
  }

  // Returns the sink for the whole value, or null if no part has one. If
  // `give_back` is null, the sink only reports errors.
  Ref<ErrorSink> ToSink(GiveBackPart give_back) &&;

 private:
  class Sink;

  struct Part {
    size_t index;
    Outcome outcome;
  };

  std::vector<Part> parts_;
  size_t count_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_OUTCOME_H_
