// What a full pool does with one more task.
//
// A policy of your own is a type with an OnFull like those below. This one
// sends the excess to a second pool:
//
//   struct SpillOver {
//     absl::Status OnFull(drover::Overflow& overflow) const {
//       return spare.Execute(overflow.TakeTask());
//     }
//     drover::Executor spare;
//   };
//   drover::ThreadPool<SpillOver> pool(options, SpillOver{other_pool});
//
// OnFull runs on the submitting thread, on several at once, with no lock held.

#ifndef DROVER_POLICIES_REJECTION_H_
#define DROVER_POLICIES_REJECTION_H_

#include <concepts>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/task.h"
#include "drover/runtime/task_info.h"

namespace drover {

// A task that found no room, and the things that can be done about it.
//
// What OnFull returns is what Execute returns. If the task is still here by
// then it is dropped, and its future gets that error, or kResourceExhausted.
// After a call that disposes of the task, further calls do nothing.
class Overflow {
 public:
  // Returns the task's name, priority, deadline and tag. Call it before
  // disposing of the task.
  virtual TaskInfo task() const = 0;

  // The pool's own kResourceExhausted error.
  virtual absl::Status Refusal() const = 0;

  // Runs the task on this thread. An executor that promises an order or a time
  // returns Refusal() instead, and a paused pool waits for room.
  virtual absl::Status RunInCaller() = 0;

  // Evicts the task that has waited longest, and queues this one. With a queue
  // that has an order of its own, it evicts the task that would run next.
  //
  // It returns Refusal() if the pool has no queue, or if the submission comes
  // from the on_drop or the destructor of an evicted task. A continuation never
  // evicts: see WaitForRoom.
  virtual absl::Status ReplaceOldest() = 0;

  // Waits until the task is accepted, the pool shuts down, or `timeout` passes,
  // which gives Refusal().
  //
  // Where waiting could deadlock or delay a timer, the task is accepted over
  // the bound instead. docs/waiting.md lists those cases.
  virtual absl::Status WaitForRoom(absl::Duration timeout) = 0;

  // Takes the task away. The pool counts it as rejected. Destroying it unrun
  // calls its on_drop, so a policy that does that should return OK.
  virtual Task TakeTask() = 0;

 protected:
  ~Overflow() = default;
};

template <class P>
concept RejectionPolicy = requires(const P& policy, Overflow& overflow) {
  { policy.OnFull(overflow) } -> std::same_as<absl::Status>;
};

// Refuses the task, and returns kResourceExhausted to the submitter.
struct Abort {
  absl::Status OnFull(Overflow& overflow) const { return overflow.Refusal(); }
};

// Runs the task on the submitting thread, which slows the submitter down.
struct CallerRuns {
  absl::Status OnFull(Overflow& overflow) const {
    return overflow.RunInCaller();
  }
};

// Drops the oldest waiting task in favour of the new one.
struct DiscardOldest {
  absl::Status OnFull(Overflow& overflow) const {
    return overflow.ReplaceOldest();
  }
};

// Drops the new task. Only its future and the statistics show it.
struct Discard {
  absl::Status OnFull(Overflow& /*overflow*/) const { return absl::OkStatus(); }
};

// Makes the submitter wait for room.
struct Block {
  absl::Status OnFull(Overflow& overflow) const {
    return overflow.WaitForRoom(absl::InfiniteDuration());
  }
};

}  // namespace drover

#endif  // DROVER_POLICIES_REJECTION_H_
