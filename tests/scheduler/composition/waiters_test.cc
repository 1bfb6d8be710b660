// Every way to wait, against everything that can be waited for, while every
// worker of the pool is waiting.

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "tests/scheduler/composition/rig.h"

namespace drover::testing {
namespace {

// What one wait works with. Tasks hold it by value, since they outlive a Get
// that fails.
struct Scene {
  // The task at the bottom of whatever is waited for.
  auto Leaf() const {
    return [leaves = leaves] { ++*leaves; };
  }

  Executor pool;
  Strand strand;
  Strand nested;
  ScheduledExecutor timers;
  std::shared_ptr<std::atomic<int>> leaves =
      std::make_shared<std::atomic<int>>(0);
};

Future<void> YieldAndSleep(Scene scene, Executor home) {
  co_await ResumeOn(home);
  co_await Sleep(scene.timers, kMoment);
  co_await ResumeOn(home);
  Future<void> leaf = scene.pool.Submit(scene.Leaf());
  EXPECT_TRUE((co_await leaf).ok());
}

Future<void> AwaitInCompletionOrder(std::vector<Future<void>> futures) {
  auto ordered = InCompletionOrder(std::move(futures));
  for (auto& next : ordered) EXPECT_TRUE((co_await next).ok());
}

std::vector<Future<void>> ThreeLeaves(const Scene& scene) {
  std::vector<Future<void>> leaves;
  for (const Executor& executor :
       {scene.pool, Executor(scene.strand), scene.pool}) {
    leaves.push_back(executor.Submit(scene.Leaf()));
  }
  return leaves;
}

struct Awaited {
  const char* name;
  Future<void> (*start)(const Scene&);
  int leaves = 1;  // How many must have run when the wait is over.
  bool needs_own_timers = false;
};

constexpr Awaited kEverythingAwaited[] = {
    {"a task", [](const Scene& s) { return s.pool.Submit(s.Leaf()); }},
    {"a returned future",
     [](const Scene& s) {
       return s.pool.Submit([s] { return s.pool.Submit(s.Leaf()); });
     }},
    {"a Then chain",
     [](const Scene& s) {
       return s.pool.Submit(s.Leaf())
           .Then(s.strand, s.Leaf())
           .Then(s.pool, s.Leaf());
     },
     3},
    {"a coroutine",
     [](const Scene& s) { return Await(s.pool.Submit(s.Leaf())); }},
    {"a submitted coroutine",
     [](const Scene& s) {
       return SubmitAwait(s.pool, s.pool.Submit(s.Leaf()));
     }},
    {"a coroutine that yields and sleeps",
     [](const Scene& s) { return YieldAndSleep(s, s.pool); }},
    {"a strand's task",
     [](const Scene& s) {
       EXPECT_OK(s.strand.Execute(s.Leaf()));
       return s.strand.Submit(s.Leaf());
     },
     2},
    {"a coroutine on a strand",
     [](const Scene& s) { return YieldAndSleep(s, s.strand); }},
    {"a nested strand's task",
     [](const Scene& s) { return s.nested.Submit(s.Leaf()); }},
    {"a coroutine on a nested strand",
     [](const Scene& s) { return YieldAndSleep(s, s.nested); }},
    {"a timer",
     [](const Scene& s) { return s.timers.Schedule(kMoment, s.Leaf()); }, 1,
     true},
    {"WhenAll",
     [](const Scene& s) {
       return WhenAll(ThreeLeaves(s))
           .Then(s.pool, [](const std::vector<absl::Status>& /*all*/) {});
     },
     3},
    {"WhenAny", [](const Scene& s) { return WhenAny(ThreeLeaves(s)); }},
    {"WhenAny with an input that never ends",
     [](const Scene& s) {
       Promise<void> never;
       Future<void> any = WhenAny(never.GetFuture(), s.pool.Submit(s.Leaf()));
       return std::move(any).Then(s.pool, [kept = std::move(never)] {});
     }},
    {"WithTimeout",
     [](const Scene& s) {
       return WithTimeout(s.timers, s.pool.Submit(s.Leaf()), absl::Hours(1));
     }},
    {"InCompletionOrder",
     [](const Scene& s) { return AwaitInCompletionOrder(ThreeLeaves(s)); }, 3},
    {"Retry",
     [](const Scene& s) {
       return Retry(s.timers, {.backoff = kMoment}, [s, tries = 0]() mutable {
         return ++tries < 2 ? s.pool.Submit(FailWithDisk)
                            : s.pool.Submit(s.Leaf());
       });
     }},
    {"a nested group",
     [](const Scene& s) {
       return s.pool.Submit([s] {
         TaskGroup group(s.pool);
         group.Spawn(s.Leaf());
         group.Spawn(s.Leaf());
         return group.Wait();
       });
     },
     2},
    {"a loop",
     [](const Scene& s) {
       return s.pool.Submit([s] {
         return ParallelFor(s.pool, 0, 4, [&](int64_t /*i*/) { ++*s.leaves; });
       });
     },
     4},
};

struct Waiter {
  absl::Status (*wait)(const Scene&, const Awaited&);
  // Get refuses to overtake on a single-thread executor, and the others do not.
  bool uses_get = false;
};

void WaitOnEveryWorker(Rig& rig, const Waiter& waiter, const Awaited& awaited,
                       Code expected, bool hold_finished_workers) {
  Gate before;
  Gate after;
  if (!hold_finished_workers) after.Open();
  const Strand strand(rig.executor);
  // Without the conversion, this would be a copy of the same strand.
  const Strand nested{Executor(strand)};
  const auto wait = [&] {
    const Scene scene = {rig.executor, strand, nested, rig.timers};
    before.Pass();
    const absl::Status status = waiter.wait(scene, awaited);
    const int leaves = *scene.leaves;
    after.Pass();
    EXPECT_EQ(status.code(), expected) << awaited.name << ": " << status;
    EXPECT_GE(leaves, status.ok() ? awaited.leaves : 0) << awaited.name;
  };
  TaskGroup waiters(rig.executor);
  for (int i = 0; i < rig.threads; ++i) waiters.Spawn(wait);
  before.AwaitArrivals(rig.threads);
  before.Open();
  after.AwaitArrivals(rig.threads);
  after.Open();
  EXPECT_OK(waiters.Wait());
}

void ExpectSeesThroughEverything(const Site& site, const Waiter& waiter) {
  const Code expected = site.single_thread && waiter.uses_get
                            ? Code::kFailedPrecondition
                            : Code::kOk;
  for (const int threads : {1, 3}) {
    for (const int spares : {0, PoolOptions::kUnset}) {
      if (site.single_thread && (threads != 1 || spares != 0)) continue;
      SCOPED_TRACE(::testing::Message()
                   << threads << " threads, spares: " << (spares != 0));
      Rig rig(site, threads, {.max_spare_threads = spares});
      for (const Awaited& awaited : kEverythingAwaited) {
        if (awaited.needs_own_timers && !rig.has_own_timers) continue;
        // Holding the workers that have finished leaves each wait to end by its
        // own efforts. With no spare threads, a worker is entitled to leave a
        // task to any other that Drover does not see waiting.
        WaitOnEveryWorker(rig, waiter, awaited, expected,
                          /*hold_finished_workers=*/spares != 0);
      }
      EXPECT_THAT(rig.Drain(), IsEmpty());
    }
  }
}

absl::Status WaitInGroup(const Executor& executor, const Scene& scene,
                         const Awaited& awaited) {
  TaskGroup group(executor);
  group.Spawn([&] { return awaited.start(scene); });
  return group.Wait();
}

constexpr Waiter kGet = {
    [](const Scene& s, const Awaited& a) { return a.start(s).Get(); }, true};

constexpr Waiter kGroupWait = {
    [](const Scene& s, const Awaited& a) { return WaitInGroup(s.pool, s, a); }};

constexpr Waiter kGroupWaitOnStrand = {[](const Scene& s, const Awaited& a) {
  return WaitInGroup(s.strand, s, a);
}};

constexpr Waiter kSpawnAtLimit = {[](const Scene& s, const Awaited& a) {
  TaskGroup group(s.pool, {.max_in_flight = 1});
  group.Spawn([&] { return a.start(s); });
  group.Spawn(Nothing);
  EXPECT_GE(*s.leaves, a.leaves) << a.name;
  return group.Wait();
}};

constexpr Waiter kLoopThatGets = {
    [](const Scene& s, const Awaited& a) {
      return ParallelFor(s.pool, 0, 2,
                         [&](int64_t /*i*/) { return a.start(s).Get(); });
    },
    true};

constexpr Waiter kLoopOfFutures = {[](const Scene& s, const Awaited& a) {
  return ParallelFor(s.pool, 0, 2, [&](int64_t /*i*/) { return a.start(s); });
}};

constexpr Waiter kJoinThatGets = {[](const Scene& s, const Awaited& a) {
                                    const auto get = [&] {
                                      return a.start(s).Get();
                                    };
                                    auto [left, right] = Join(get, get);
                                    EXPECT_EQ(left.code(), right.code());
                                    return left;
                                  },
                                  true};

TEST_P(EveryPool, GetSeesThroughEverything) {
  ExpectSeesThroughEverything(GetParam(), kGet);
}

TEST_P(EveryPool, GroupWaitSeesThroughEverything) {
  ExpectSeesThroughEverything(GetParam(), kGroupWait);
}

TEST_P(EveryPool, GroupWaitOnAStrandSeesThroughEverything) {
  ExpectSeesThroughEverything(GetParam(), kGroupWaitOnStrand);
}

TEST_P(EveryPool, SpawnAtTheLimitSeesThroughEverything) {
  ExpectSeesThroughEverything(GetParam(), kSpawnAtLimit);
}

TEST_P(EveryPool, GetInALoopBodySeesThroughEverything) {
  ExpectSeesThroughEverything(GetParam(), kLoopThatGets);
}

TEST_P(EveryPool, LoopOfFuturesSeesThroughEverything) {
  ExpectSeesThroughEverything(GetParam(), kLoopOfFutures);
}

TEST_P(EveryPool, GetInAJoinBranchSeesThroughEverything) {
  ExpectSeesThroughEverything(GetParam(), kJoinThatGets);
}

TEST(ManualWaiters, EveryWaiterSeesThroughEverything) {
  for (const Waiter& waiter :
       {kGet, kGroupWait, kGroupWaitOnStrand, kSpawnAtLimit, kLoopThatGets,
        kLoopOfFutures, kJoinThatGets}) {
    for (const Awaited& awaited : kEverythingAwaited) {
      SCOPED_TRACE(awaited.name);
      ManualExecutor executor;
      const Strand strand(executor);
      const Scene scene = {executor, strand, Strand(Executor(strand)),
                           executor};
      Future<void> waited =
          executor.Submit([&] { return waiter.wait(scene, awaited); });
      executor.RunUntilIdle();
      EXPECT_OK(waited.Get());
      EXPECT_GE(*scene.leaves, awaited.leaves);
      EXPECT_LT(executor.elapsed(), absl::Seconds(1));
    }
  }
}

}  // namespace
}  // namespace drover::testing
