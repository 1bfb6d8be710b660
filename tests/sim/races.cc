#include "tests/sim/races.h"

#include <atomic>
#include <memory>
#include <span>
#include <stop_token>
#include <thread>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "drover/scheduler/external_work.h"
#include "tests/sim/simulator.h"

namespace drover::sim {
namespace {

void YieldUntil(const auto& condition) {
  while (!condition()) std::this_thread::yield();
}

void StopAGroupAsItIsDestroyed() {
  const FixedPool<> pool(1);
  std::stop_source source;
  std::jthread stopper;
  const TaskGroup group(pool, {.stop = source.get_token()});
  stopper = std::jthread([&] { source.request_stop(); });
}

void DestroyAGroupBeforeSpawnReturns() {
  const FixedPool<> pool(1);
  auto group = std::make_unique<TaskGroup>(pool);
  auto capture = std::make_shared<int>();
  const std::weak_ptr<int> watched = capture;
  std::atomic<bool> spawning = false;
  const std::jthread spawner([&, &shared = *group] {
    spawning = true;
    shared.Spawn([held = std::move(capture)] {});
  });
  YieldUntil([&] { return spawning.load(); });
  group->Cancel();
  YieldUntil([&] { return watched.expired(); });
  group.reset();
}

void PostAHandlerDuringADrain() {
  FixedPool<> pool(1);
  ExternalWork work(pool, "the test");
  work.AddOperation();
  Future<void> drained = pool.Submit([&] { work.Drain(); });
  std::atomic<int> ran = 0;
  constexpr int kHandlers = 4;
  for (int i = 0; i < kHandlers; ++i) work.Post([&] { ++ran; });
  YieldUntil([&] { return ran == kHandlers; });
  work.RemoveOperation();
  drained.Get().IgnoreError();
}

// The coroutine's cancellation leaves `then` waiting for its input, which
// borrows from the frame. A second one must not make it ready any sooner.
void CancelAHeldFutureAgain() {
  FixedPool<> pool(2);
  Promise<void> never;
  Future<void> then;
  std::atomic<int> stage = 0;
  const auto body = [&]() -> Future<void> {
    const auto local = std::make_shared<int>();
    const auto borrower =
        [&, lent = std::weak_ptr(local)](const std::stop_token& stop) {
          ++stage;
          YieldUntil([&] { return stop.stop_requested(); });
          ++stage;
          YieldUntil([&] { return stage == 3; });
          if (lent.expired())
            Simulator::Get()->Fail("borrow", "the frame is gone");
        };
    then = pool.Submit(borrower).Then(pool, [] {});
    co_await never.GetFuture();
  };
  Future<void> job = pool.Submit(body);
  YieldUntil([&] { return stage == 1; });
  job.Cancel();
  YieldUntil([&] { return stage == 2; });
  then.Cancel();
  ++stage;
  job.Get().IgnoreError();
}

void DestroyAPoolBeforeExecuteReturns() {
  auto pool = std::make_unique<FixedPool<>>(1);
  pool->PrestartAll();
  std::atomic<bool> ran = false;
  const std::jthread submitter([&ran, &shared = *pool] {
    shared.Execute([&] { ran = true; }).IgnoreError();
  });
  YieldUntil([&] { return ran.load(); });
  pool.reset();
}

// ShutdownNow cancels the jobs one by one, so it may reach the nodes first.
void HaltAGraphOfSuspendedNodes() {
  constexpr int kNodes = 3;
  const auto fail = [](const absl::Status& error) {
    Simulator::Get()->Fail("halt", error.ToString());
  };
  FixedPool<> pool({.max_threads = 2, .on_error = fail});
  Promise<void> promise;
  const SharedFuture<void> never = promise.GetFuture().Share();
  std::atomic<int> started = 0;
  const auto node = [&]() -> Future<void> {
    ++started;
    co_await never;
  };
  TaskGraph graph;
  for (int i = 0; i < kNodes; ++i) graph.Add("", node);
  Future<void> run = graph.Run(pool);
  YieldUntil([&] { return started == kNodes; });
  pool.ShutdownNow();
  const absl::Status status = run.Get();
  if (status != absl::CancelledError()) fail(status);
}

// The graph may see that its pool is halted, and end, before it is cancelled.
void HaltAGraphThatIsEnding() {
  FixedPool<> pool(1);
  std::atomic<bool> started = false;
  std::stop_token kept;
  TaskGraph graph;
  graph.Add("", [&](const std::stop_token& stop) {
    kept = stop;
    started = true;
    YieldUntil([&] { return pool.state() != PoolState::kRunning; });
  });
  Future<void> run = graph.Run(pool);
  YieldUntil([&] { return started.load(); });
  pool.ShutdownNow();
  if (!run.Get().ok() && !kept.stop_requested()) {
    Simulator::Get()->Fail("halt", "a cancelled graph's token was not stopped");
  }
}

// AwaitIdle may see a timer that is due, and is gone before any worker sees it.
void CancelADueTimerDuringAwaitIdle() {
  ScheduledPool<> pool(1);
  for (int round = 0; round < 8; ++round) {
    Future<void> timer = pool.Schedule(absl::Nanoseconds(1), [] {});
    const std::jthread waiter([&] { pool.AwaitIdle().IgnoreError(); });
    std::this_thread::yield();
    timer.Cancel();
  }
}

int CountLeaves(int depth) {
  if (depth == 0) return 1;
  const auto half = [depth] { return CountLeaves(depth - 1); };
  const auto [left, right] = Join(half, half);
  return left + right;
}

void StealBranchesOfADeepJoin() {
  WorkStealingPool<> pool(3);
  pool.PrestartAll();
  if (pool.Submit([] { return CountLeaves(5); }).Get().value_or(0) != 32) {
    Simulator::Get()->Fail("join", "the sum is wrong");
  }
}

// Each task spawns two more, so thieves make branches of the group.
void SpawnFromStolenTasks() {
  constexpr int kDepth = 3;
  WorkStealingPool<> pool(3);
  pool.PrestartAll();
  const auto run = [&](bool cancels) {
    const auto held = std::make_shared<int>();
    std::atomic<int> ran = 0;
    TaskGroup group(pool);
    const auto grow = [&](const auto& self, int depth) -> void {
      if (++ran == 6 && cancels) group.Cancel();
      for (int i = 0; i < 2 && depth > 0; ++i) {
        group.Spawn([&self, depth, held] { self(self, depth - 1); });
      }
    };
    grow(grow, kDepth);
    const bool succeeded = group.Wait().ok();
    if (succeeded == cancels || held.use_count() != 1 ||
        (!cancels && ran != (2 << kDepth) - 1)) {
      Simulator::Get()->Fail("group", "Wait has the wrong result, or is early");
    }
  };
  for (const bool cancels : {false, true})
    pool.Submit([&] { run(cancels); }).Get().IgnoreError();
}

constexpr Race kRaces[] = {
    {"stolen tasks spawn into their group", SpawnFromStolenTasks},
    {"a held future is cancelled again", CancelAHeldFutureAgain},
    {"a pool is destroyed before Execute returns",
     DestroyAPoolBeforeExecuteReturns},
    {"thieves take the branches of a deep Join", StealBranchesOfADeepJoin},
    {"a group is stopped as it is destroyed", StopAGroupAsItIsDestroyed},
    {"a group is destroyed before Spawn returns",
     DestroyAGroupBeforeSpawnReturns},
    {"a handler is posted during a drain", PostAHandlerDuringADrain},
    {"a graph is halted with its nodes suspended", HaltAGraphOfSuspendedNodes},
    {"a graph is halted as it ends", HaltAGraphThatIsEnding},
    {"a due timer is cancelled during AwaitIdle",
     CancelADueTimerDuringAwaitIdle},
};

}  // namespace

std::span<const Race> Races() { return kRaces; }

}  // namespace drover::sim
