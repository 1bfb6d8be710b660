// Drover's executors with their default options, and the fixed pool again with
// each other queue.

#include <any>
#include <cstdint>
#include <memory>
#include <utility>

#include "bench/rows/cost_rows.h"
#include "bench/rows/pool_rows.h"
#include "bench/rows/program_rows.h"
#include "drover/drover.h"
#include "drover/queues/boost_queue.h"

namespace drover::bench {
namespace {

// One adapter serves all the executors, which differ only in how they are made.
class Adapter {
 public:
  template <class F>
  void Execute(F f) {
    // A refusal would show in the row's count of finished tasks.
    pool_->Execute(f).IgnoreError();
  }

  template <class F>
  Future<int64_t> Submit(F f) {
    return pool_->Submit(f);
  }

  static int64_t Get(Future<int64_t>& future) { return future.Get().value(); }

  int64_t Chain(int64_t links) {
    Future<int64_t> last = Submit([] { return int64_t{0}; });
    for (int64_t i = 0; i < links; ++i) {
      last = std::move(last).Then(*pool_, [](int64_t n) { return n + 1; });
    }
    return Get(last);
  }

 protected:
  explicit Adapter(std::unique_ptr<Pool> pool) : pool_(std::move(pool)) {}

 private:
  std::unique_ptr<Pool> pool_;
};

template <class P>
struct Sized : Adapter {
  explicit Sized(int threads)
      : Adapter(std::make_unique<P>(PoolOptions{.max_threads = threads})) {}
};

template <class P>
struct Single : Adapter {
  explicit Single(int /*threads*/) : Adapter(std::make_unique<P>()) {}
};

thread_local int64_t trace_id = 0;

// Submits as a server does.
template <class P, bool kHasContext = false>
class Named {
 public:
  explicit Named(int threads) : pool_(threads, Options()) {}

  void Execute(auto f) {
    pool_.Execute(f, {.name = "request", .priority = Priority::kLow})
        .IgnoreError();
  }

 private:
  static PoolOptions Options() {
    if (!kHasContext) return {};
    return {.context = {.capture = [] { return std::any(trace_id); },
                        .install =
                            [](const std::any& id) {
                              trace_id = std::any_cast<int64_t>(id);
                            }}};
  }

  P pool_;
};

// The row's queue is a standing one, and it must lose no task.
struct ShedAfterAMinute : ShedByDelay {
  ShedAfterAMinute() : ShedByDelay(absl::Minutes(1)) {}
};

constexpr Side kUs = Side::kDrover;
constexpr int kSingleRows = kOneWorkerRow | kRoundTripRow | kQuietRows;

bool EnterCachedBursts() {
  Entries().push_back(
      {"blocking_bursts", "cached", kUs, BurstsRow<Single<CachedPool<>>>});
  return true;
}

const bool kEntered[] = {
    EnterCachedBursts(),
    EnterClosures<Sized<FixedPool<>>>("fixed", kUs),
    EnterExecute<Named<FixedPool<>>>("execute_options", "fixed", kUs),
    EnterExecute<Named<FixedPool<>, true>>("execute_options", "fixed, context",
                                           kUs),
    EnterExecute<Named<FixedPool<ShedAfterAMinute>>>("execute_options",
                                                     "fixed, shedding", kUs),
    EnterPoolEverywhere<Sized<FixedPool<>>>("fixed", kUs),
    EnterPoolEverywhere<Sized<WorkStealingPool<>>>("stealing", kUs),
    EnterPool<Sized<ScheduledPool<>>>("scheduled", kUs),
    EnterPool<Sized<CachedPool<>>>("cached", kUs),
    EnterPool<Single<SingleThreadExecutor<>>, kSingleRows>("single", kUs),
    EnterPool<Single<SingleThreadScheduledExecutor<>>, kSingleRows>(
        "single scheduled", kUs),
    EnterPool<Sized<FixedPool<RingQueue<Task>>>, kBusyRows>("fixed, RingQueue",
                                                            kUs),
    EnterPool<Sized<FixedPool<MutexQueue<Task>>>, kBusyRows>(
        "fixed, MutexQueue", kUs),
    EnterPool<Sized<FixedPool<BoostQueue<Task>>>, kBusyRows>(
        "fixed, BoostQueue", kUs),
};

}  // namespace
}  // namespace drover::bench
