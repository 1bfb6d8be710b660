#include "tests/scheduler/composition/rig.h"

#include <any>
#include <atomic>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace drover::testing {
namespace {

// Stands for every rejection policy but Block, so that each kind of pool is
// instantiated only three times.
struct ChosenRejection {
  absl::Status OnFull(Overflow& overflow) const {
    switch (overload) {
      case Overload::kDiscard:
        return Discard().OnFull(overflow);
      case Overload::kDiscardOldest:
        return DiscardOldest().OnFull(overflow);
      case Overload::kCallerRuns:
        return CallerRuns().OnFull(overflow);
      default:
        return Abort().OnFull(overflow);
    }
  }

  Overload overload = Overload::kAbort;
};

struct ShedOnDemand {
  bool ShouldShed(absl::Duration /*waited*/, absl::Duration /*now*/) const {
    return *shedding;
  }

  const std::atomic<bool>* shedding;
};

template <template <class...> class E, class... Q>
std::unique_ptr<Pool> MakePool(const PoolOptions& options, Overload overload,
                               const std::atomic<bool>& shedding) {
  if (overload == Overload::kBlock) {
    return std::make_unique<E<Block, Q...>>(options);
  }
  if (overload == Overload::kShed) {
    return std::make_unique<E<Abort, ShedOnDemand, Q...>>(
        options, ShedOnDemand{&shedding});
  }
  return std::make_unique<E<ChosenRejection, Q...>>(options,
                                                    ChosenRejection{overload});
}

std::vector<Site> ParallelPools() {
  return {
      {"Fixed", MakePool<FixedPool>},
      {"FixedRing", MakePool<FixedPool, RingQueue<Task>>},
      {"FixedPriority", MakePool<FixedPool, PriorityQueue>},
      {"GeneralMutex", MakePool<ThreadPool, MutexQueue<Task>>},
      {"Cached", MakePool<CachedPool>},
      {"Stealing", MakePool<WorkStealingPool>},
      {"StealingRing", MakePool<WorkStealingPool, RingQueue<Task>>},
      {"StealingTimers", MakePool<WorkStealingPool, WithTimers>},
      {"Scheduled", MakePool<ScheduledPool>},
  };
}

std::vector<Site> AllPools() {
  std::vector<Site> sites = ParallelPools();
  sites.push_back({"Single", MakePool<SingleThreadExecutor>, true});
  sites.push_back(
      {"SingleScheduled", MakePool<SingleThreadScheduledExecutor>, true});
  return sites;
}

std::vector<Site> AllSites() {
  std::vector<Site> sites = AllPools();
  sites.push_back({"StrandOnFixed", MakePool<FixedPool>, false, true});
  sites.push_back(
      {"StrandOnRing", MakePool<FixedPool, RingQueue<Task>>, false, true});
  sites.push_back(
      {"StrandOnStealing", MakePool<WorkStealingPool>, false, true});
  sites.push_back(
      {"StrandOnSingle", MakePool<SingleThreadExecutor>, true, true});
  return sites;
}

PoolOptions Completed(PoolOptions options, int threads,
                      Log<std::string>& errors) {
  options.max_threads = threads;
  options.core_threads = threads;
  options.on_error = [&errors](const absl::Status& error) {
    errors.Add(absl::StrCat(TaskNameOf(error), ": ", error.message()));
  };
  return options;
}

Executor ExecutorOf(const Site& site, const Pool& pool, int64_t capacity) {
  if (!site.on_strand) return pool;
  return Strand(pool, capacity == PoolOptions::kUnset ? kUnbounded : capacity);
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(, EveryParallelPool,
                         ::testing::ValuesIn(ParallelPools()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, EveryPool, ::testing::ValuesIn(AllPools()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, EverySite, ::testing::ValuesIn(AllSites()),
                         ::testing::PrintToStringParamName());

Rig::Rig(const Site& site, int wanted_threads, const PoolOptions& options,
         Overload overload)
    : threads(site.single_thread ? 1 : wanted_threads),
      pool(site.make(Completed(options, threads, errors), overload, shedding)),
      executor(ExecutorOf(site, *pool, options.queue_capacity)),
      has_own_timers(dynamic_cast<TimerPool*>(pool.get()) != nullptr),
      timers(has_own_timers ? dynamic_cast<TimerPool&>(*pool) : other_timers) {}

Rig::~Rig() = default;

std::vector<std::string> Rig::Drain() {
  pool->Shutdown();
  EXPECT_OK(pool->AwaitTermination(kForever));
  return errors.items();
}

void Rig::AwaitSuspended(int64_t jobs) const {
  AwaitTrue([&] {
    return executor.Stats().suspended == jobs && pool->Stats().active == 0;
  });
}

constinit thread_local int request_id = 0;

ContextHooks CarryRequestId() {
  return {.capture = [] { return std::any(request_id); },
          .install =
              [](const std::any& id) { request_id = std::any_cast<int>(id); }};
}

Future<void> Await(Future<void> future) {
  const absl::Status status = co_await future;
  co_await ReturnIfError(status);
}

Future<void> SubmitAwait(const Executor& executor, Future<void> future,
                         TaskOptions options) {
  return executor.Submit(
      [future = std::move(future)]() mutable {
        return Await(std::move(future));
      },
      std::move(options));
}

void Fill(const Executor& executor) {
  for (Task task = Nothing; executor.TryExecute(task).ok();) task = Nothing;
}

bool IsOn(const Strand& strand) {
  return absl::IsFailedPrecondition(strand.Submit(Nothing).Get());
}

void AwaitStop(const std::stop_token& stop) {
  Gate stopped;
  const std::stop_callback on_stop(stop, [&] { stopped.Open(); });
  stopped.Pass();
}

}  // namespace drover::testing
