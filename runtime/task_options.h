// What a submitter can say about one task.
//
//   pool.Execute([reply] { reply->Send(Handle()); },
//                {.name = "search",
//                 .timeout = absl::Milliseconds(100),
//                 .on_drop = [reply](auto& why) { reply->Fail(why); }});
//
// A task with options costs an allocation, and a second if it has a time limit
// or on_drop. Tasks without options pay nothing for the feature.

#ifndef DROVER_RUNTIME_TASK_OPTIONS_H_
#define DROVER_RUNTIME_TASK_OPTIONS_H_

#include "drover/runtime/internal/base/standard.h"

#include <cstdint>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"

namespace drover {

enum class Priority : uint8_t { kHigh, kNormal, kLow };

struct TaskOptions {
  // Appears in snapshots and traces, and with an error that nobody reads: see
  // TaskNameOf.
  std::string name = {};

  // A task that has not started by `deadline`, or within `timeout` of being
  // submitted, fails with kDeadlineExceeded when its turn comes, or when
  // another task needs its room. One that has started is left alone. The task
  // of a Then is submitted when its input is ready, and a timer when it is due.
  absl::Time deadline = absl::InfiniteFuture();
  absl::Duration timeout = absl::InfiniteDuration();

  // The task's lane in a PriorityQueue. A task of high priority is never shed.
  Priority priority = Priority::kNormal;

  // A number for policies of your own, such as a tenant's id: see TaskInfo.
  // Drover only carries it.
  uint64_t tag = 0;

  // How long the submitter waits for room under Block, before it gets
  // kResourceExhausted. It does not wait past the deadline either.
  absl::Duration max_wait = absl::InfiniteDuration();

  // Called with the reason if the task is accepted and then does not run: it
  // expired, or was shed, evicted, discarded or cancelled. So for each task,
  // either the submission fails, or it runs, or this is called. It is called on
  // the thread that drops the task, with no lock held.
  //
  // Then, Recover and Spawn submit their tasks later and so never fail. They
  // call this for a refusal too, and for a task that is skipped because of its
  // input's result.
  absl::AnyInvocable<void(const absl::Status&)> on_drop = nullptr;
};

// The name of the task that an error handler is being told about, or nothing.
// It is a payload of the error, and so shows in ToString() too.
std::string TaskNameOf(const absl::Status& error);

}  // namespace drover

#endif  // DROVER_RUNTIME_TASK_OPTIONS_H_
