// A bound on what a pool takes, and what becomes of a task at the bound.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_OVERFLOW_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_OVERFLOW_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/policies/rejection.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/task/wait_graph.h"
#include "drover/runtime/task.h"

namespace drover::internal {

// OK if a task was accepted, an error if it never will be, or nothing if there
// is no room for it now. Only an accepted task is taken from the caller.
using AdmitResult = std::optional<absl::Status>;

// How many tasks a running task may put over its own pool's bound before it
// waits for room. That is enough for a recursive tree never to wait.
inline constexpr int kOverBoundAllowance = 256;

// How a submitter may wait for room.
struct RoomWait {
  Nanos deadline = kNever;
  // How many queued tasks are ahead of the submitter, if that is known.
  std::optional<int64_t> ahead = {};
  // The submitter must not wait if more than this many workers of its own pool,
  // counting itself, would then be waiting.
  int most_waiting = std::numeric_limits<int>::max();
};

// Every pool has a limit on tasks. A scheduled one has another on timers.
class CapacityLimit {
 public:
  virtual AdmitResult TryEnter(Task& task, bool over_bound) = 0;

  // Evicts the oldest task and puts `task` in its place. Returns nothing if the
  // oldest task left before it could be evicted, and refusal() if this limit
  // lets no task wait.
  virtual AdmitResult ReplaceOldest(Task& task) = 0;

  // Calls `done` whenever there may be room, until it returns true or the
  // wait's deadline has passed. Returns false instead, at once or later, if the
  // caller must not wait: no room could ever come, or its pool cannot spare it.
  bool WaitForRoom(absl::FunctionRef<bool()> done, const RoomWait& wait);

  // Fails the tasks that are past their deadline, so as to free their room.
  // Returns whether there were any.
  virtual bool RemoveExpired() { return false; }

  const absl::Status& refusal() const { return refusal_; }

 protected:
  // `board` is the pool's WaitBoard. After a sequentially consistent change
  // that lets TryEnter give a waiter an answer, the subclass must notify
  // `room`: with NotifyOne if the change is for one waiter, or NotifyLine if
  // for all.
  CapacityLimit(absl::Status refusal, WaitBoard& board, EventCount& room)
      : refusal_(std::move(refusal)), board_(board), room_(room) {}
  ~CapacityLimit() = default;

  // No queued task expires before this time. Whoever makes it earlier must wake
  // all the waiters.
  virtual Nanos next_expiry() const { return kNever; }

 private:
  const absl::Status refusal_;  // Made once: copying it does not allocate.
  WaitBoard& board_;
  EventCount& room_;
};

// The Overflow that a pool passes to its rejection policy.
class PoolOverflow final : public Overflow {
 public:
  struct Rules {
    // Runs the task, or gives nothing if the pool is paused.
    absl::FunctionRef<AdmitResult()> run_here;
    bool may_run_here;
    bool may_evict;
    // Says how the submitter may wait. Returns nothing if the task is to go
    // over the bound instead.
    absl::FunctionRef<std::optional<RoomWait>()> plan_wait;
  };

  PoolOverflow(CapacityLimit& limit, Task& task, Rules rules)
      : limit_(limit), task_(task), rules_(rules) {}

  TaskInfo task() const override { return task_.info(); }
  absl::Status Refusal() const override { return limit_.refusal(); }
  absl::Status RunInCaller() override;
  absl::Status ReplaceOldest() override;
  absl::Status WaitForRoom(absl::Duration timeout) override;
  Task TakeTask() override;

  bool ran_in_caller() const { return ran_in_caller_; }
  bool taken() const { return taken_; }

 private:
  CapacityLimit& limit_;
  Task& task_;
  const Rules rules_;
  bool ran_in_caller_ = false;
  bool taken_ = false;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_OVERFLOW_H_
