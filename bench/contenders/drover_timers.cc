#include <chrono>
#include <utility>

#include "absl/time/time.h"
#include "bench/rows/timer_rows.h"
#include "drover/runtime/future.h"
#include "drover/scheduler/scheduled_pool.h"
#include "drover/scheduler/single_thread_scheduled_executor.h"

namespace drover::bench {
namespace {

template <class P, bool kSingle>
class Timers {
 public:
  explicit Timers(int threads)
      : pool_({.max_threads = kSingle ? 1 : threads}) {}

  template <class F>
  Future<void> Schedule(std::chrono::nanoseconds delay, F f) {
    return pool_.Schedule(absl::FromChrono(delay), std::move(f));
  }

  static bool Cancel(Future<void>& timer) { return timer.Cancel(); }
  void Settle() {}

 private:
  P pool_;
};

const bool kEntered[] = {
    EnterTimers<Timers<ScheduledPool<>, false>>("scheduled", Side::kDrover),
    EnterTimers<Timers<SingleThreadScheduledExecutor<>, true>>(
        "single scheduled", Side::kDrover),
};

}  // namespace
}  // namespace drover::bench
