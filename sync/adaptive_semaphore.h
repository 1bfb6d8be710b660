// A Semaphore whose size tunes itself: AutoTuner for asynchronous code, where
// the limit is on the calls in flight and not on threads.
//
//   drover::AdaptiveSemaphore limit(timers, /*permits=*/16, {.ceiling = 500});
//   ...
//   absl::StatusOr<drover::Permit> permit = co_await limit.Acquire();
//   if (!permit.ok()) co_return permit.status();
//   co_return co_await Call(request);
//
// A call lasts for as long as its permit is held. The semaphore looks for the
// fewest permits that get calls done as quickly as any number would: see
// size_search.h. To measure that, each Acquire and release takes a mutex and
// reads the clock.

#ifndef DROVER_SYNC_ADAPTIVE_SEMAPHORE_H_
#define DROVER_SYNC_ADAPTIVE_SEMAPHORE_H_

#include <functional>
#include <memory>

#include "absl/strings/string_view.h"
#include "drover/runtime/future.h"
#include "drover/scheduler/timers.h"
#include "drover/scheduler/tuner_options.h"  // IWYU pragma: export
#include "drover/sync/semaphore.h"           // IWYU pragma: export

namespace drover {
namespace sync_internal {
class PermitMeter;
}  // namespace sync_internal

class AdaptiveSemaphore : public Semaphore {
 public:
  // It starts with `permits`, or the nearest number that `options` allow. If
  // those are invalid, Acquire gives kInvalidArgument.
  //
  // The tuning is a periodic task on `timers`, which calls `on_decision` each
  // period. Once that executor is shut down, the size stays as it is.
  AdaptiveSemaphore(const Timers& timers, int permits,
                    const TunerOptions& options = {},
                    std::function<void(const TunerDecision&)> on_decision = {},
                    absl::string_view name = {});

  // Waits for a step of the tuning that is under way.
  ~AdaptiveSemaphore();

  // Says that a call has failed, just before its permit is released. A backend
  // that answers an overload with quick errors then does not look faster for
  // it. A permit that a cancelled coroutine releases counts so by itself.
  void NoteFailure();

 private:
  const std::shared_ptr<sync_internal::PermitMeter> meter_;
  Future<void> steps_;
};

}  // namespace drover

#endif  // DROVER_SYNC_ADAPTIVE_SEMAPHORE_H_
