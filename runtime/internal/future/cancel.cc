// Cancelling: one walk down from a future through all that it waits for.
//
// Invariant: a future is cancelled once. The first canceller marks it, decides
// how it ends, and goes on to its inputs. Later ones change nothing, so
// cancelling may be repeated and raced. An input that the future gains later is
// cancelled by FutureCore::ListenTo.
//
// A future that has not started normally fails at once. That is unsafe below a
// task or coroutine that has started, because it would be destroyed while a
// task further down still uses its captures or locals. So from a started future
// downwards the mode is kWaitForInputs: a future that is waiting is only
// marked, and the listener of its inputs fails it when they are ready.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/executor_core.h"

namespace drover::internal {
namespace {

DROVER_NOINLINE void FreeRoomOf(FutureCore& task) {
  Ref<ExecutorCore> home;
  {
    const FutureWord::Lock lock(task.word());
    home = Ref<ExecutorCore>::Share(lock.home());
  }
  if (home) home->RemoveCancelled(task);
}

}  // namespace

DROVER_FLATTEN bool FutureCore::Cancel(CancelMode mode) {
  Inputs stack;
  return CancelBefore(stack, mode);
}

void FutureCore::CancelTogether(Inputs futures) {
  if (futures.empty()) return;
  const Ref<FutureCore> last = std::move(futures.back());
  futures.pop_back();
  last->CancelBefore(futures, CancelMode::kWaitForInputs);
}

// Cancels this future, and then the futures on `stack`. Returns as Cancel does.
bool FutureCore::CancelBefore(Inputs& stack, CancelMode mode) {
  Inputs left_waiting;
  // The entries of `stack` from this index up are below a future that has
  // started, so they are cancelled with kWaitForInputs.
  size_t waiting_from = mode == CancelMode::kWaitForInputs ? 0 : SIZE_MAX;

  // `deciding` is the future whose state gives the return value. For a task
  // that has already returned a future, that role passes to the returned one.
  const FutureCore* deciding = this;
  bool prevented = false;

  for (Ref<FutureCore> popped;;) {
    FutureCore* const future = popped ? popped.get() : this;
    const size_t siblings = stack.size();
    if (siblings < waiting_from) waiting_from = SIZE_MAX;
    mode = waiting_from == SIZE_MAX ? CancelMode::kFailAtOnce
                                    : CancelMode::kWaitForInputs;

    const FutureWord::Snapshot before = future->word_.Cancel(mode);
    // Adopt the reference that FutureWord::Cancel added. It keeps the future
    // alive if the callable's destructor destroys the user's Future.
    auto reference = Ref<FutureCore>::Adopt(future);
    if (!before.ready() && !before.cancelled()) {
      future->ListInputsToCancel(stack, mode);
      if (before.claimed() && waiting_from == SIZE_MAX) waiting_from = siblings;
      if (future == deciding) {
        prevented = before.resumable() ? before.waiting()
                                       : !before.claimed() || future->repeats();
        const bool returned_a_future =
            !prevented && !before.resumable() && stack.size() > siblings;
        deciding = returned_a_future ? stack.back().get() : nullptr;
      }
      future->RequestStop();
      if (before.ClaimedByCancel(mode)) {
        if (before.queued()) FreeRoomOf(*future);
        reference.release()->Fail({CancelledBeforeStart()});
      } else if (!before.claimed()) {
        left_waiting.push_back(std::move(reference));
      }
    }
    if (stack.empty()) break;
    popped = std::move(stack.back());
    stack.pop_back();
  }
  for (const Ref<FutureCore>& future : left_waiting) future->AfterCancel();
  return prevented;
}

}  // namespace drover::internal
