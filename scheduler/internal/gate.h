// A way into a pool that has a bound, and what becomes of a task at the bound.

#ifndef DROVER_SCHEDULER_INTERNAL_GATE_H_
#define DROVER_SCHEDULER_INTERNAL_GATE_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/policies/rejection.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/event_count.h"
#include "drover/runtime/task.h"

namespace drover::internal {

// OK if a task was accepted, an error if it never will be, or nothing if there
// is no room for it now. Only an accepted task is taken from the caller.
using Attempt = std::optional<absl::Status>;

// Every pool has a gate for tasks. A scheduled one has another for timers.
class Gate {
 public:
  virtual Attempt TryEnter(Task& task, bool over_bound) = 0;

  // Puts `task` in the place of the oldest one. Returns nothing if that one got
  // away, and refusal() if none ever waits here.
  virtual Attempt ReplaceOldest(Task& task) = 0;

  // TryEnter until it gives an answer, or refusal() at `deadline`. `ahead` is
  // how many tasks the workers have to get through meanwhile, if that is known.
  absl::Status WaitToEnter(Task& task, Nanos deadline,
                           std::optional<int64_t> ahead);

  // To be called after a sequentially consistent change that lets one waiter,
  // or all of them, get an answer.
  void NotifyOne() { room_.NotifyOne(); }
  void NotifyAll() { room_.NotifyAll(); }

  const absl::Status& refusal() const { return refusal_; }

 protected:
  explicit Gate(absl::Status refusal) : refusal_(std::move(refusal)) {}
  ~Gate() = default;

 private:
  const absl::Status refusal_;  // Made once: copying it does not allocate.
  EventCount room_;
};

// What a rejection policy acts on.
class GateOverflow final : public Overflow {
 public:
  struct Rules {
    absl::FunctionRef<void()> run_here;
    bool may_run_here;
    bool may_evict;
    bool may_wait;
    Nanos wait_until;
    std::optional<int64_t> ahead;
    bool may_exceed;  // Instead of waiting.
  };

  GateOverflow(Gate& gate, Task& task, Rules rules)
      : gate_(gate), task_(task), rules_(rules) {}

  absl::Status Refusal() const override { return gate_.refusal(); }
  absl::Status RunInCaller() override;
  absl::Status ReplaceOldest() override;
  absl::Status WaitForRoom(absl::Duration timeout) override;
  Task TakeTask() override;

  bool ran_in_caller() const { return ran_in_caller_; }
  bool taken() const { return taken_; }

 private:
  Gate& gate_;
  Task& task_;
  const Rules rules_;
  bool ran_in_caller_ = false;
  bool taken_ = false;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_GATE_H_
