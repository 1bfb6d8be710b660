#include "bench/scaling/workloads.h"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include "absl/strings/string_view.h"
#include "bench/harness/measure.h"
#include "bench/harness/mutex_pool.h"
#include "bench/harness/row.h"
#include "drover/drover.h"

namespace drover::bench {
namespace {

// Runs a trial's leaves, and counts and times them.
class Leaves {
 public:
  explicit Leaves(const Trial& trial) : trial_(trial) {}

  void RunOne() {
    trial_.compute();
    counter_.Add();
  }

  // The threads of a pool are asleep when `work` starts.
  Figure Time(auto work) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    trial_.on_start();
    const Stopwatch watch;
    work();
    const double nanos = watch.nanos();
    // It does not wait for the total, so work that returns early shows.
    return Checked(nanos / static_cast<double>(trial_.leaves),
                   counter_.AwaitTotal(0), trial_.leaves);
  }

 private:
  const Trial& trial_;
  TaskCounter counter_;
};

// Has each of that many threads call `step` for its share of the leaves.
void OnThreads(int threads, const Trial& trial, auto step) {
  std::vector<std::jthread> all(static_cast<size_t>(threads));
  for (int first = 0; std::jthread& thread : all) {
    thread = std::jthread([&, leaf = int64_t{first++}] {
      for (int64_t i = leaf; i < trial.leaves; i += threads) step();
    });
  }
}

Figure Independent(const Trial& trial) {
  Leaves leaves(trial);
  return leaves.Time(
      [&] { OnThreads(trial.cores, trial, [&] { leaves.RunOne(); }); });
}

constexpr int kSubmitters = 16;

Figure FromSubmittersToMutexPool(const Trial& trial) {
  Leaves leaves(trial);
  auto pool = std::make_unique<MutexPool>(trial.cores);
  return leaves.Time([&] {
    OnThreads(kSubmitters, trial,
              [&] { pool->Execute([&] { leaves.RunOne(); }); });
    pool.reset();
  });
}

template <class P>
Figure FromSubmitters(const Trial& trial) {
  Leaves leaves(trial);
  P pool(trial.cores);
  pool.PrestartAll();
  return leaves.Time([&] {
    OnThreads(kSubmitters, trial,
              [&] { pool.Execute([&] { leaves.RunOne(); }).IgnoreError(); });
    pool.AwaitIdle().IgnoreError();
  });
}

// These each run `count` leaves from a worker. The count of leaves would show
// an error, so their statuses are ignored.

void ByJoin(const Executor& pool, Leaves& leaves, int64_t count) {
  if (count == 1) return leaves.RunOne();
  const auto half = [&] { ByJoin(pool, leaves, count / 2); };
  Join(half, half);
}

void ByLoop(const Executor& pool, Leaves& leaves, int64_t count) {
  ParallelFor(pool, 0, count, [&](int64_t /*i*/) {
    leaves.RunOne();
  }).IgnoreError();
}

void ByNestedGroups(const Executor& pool, Leaves& leaves, int64_t count) {
  if (count == 1) return leaves.RunOne();
  const auto half = [&] { ByNestedGroups(pool, leaves, count / 2); };
  TaskGroup group(pool);
  group.Spawn(half);
  half();
}

void ByOneGroup(const Executor& pool, Leaves& leaves, int64_t count) {
  TaskGroup group(pool);
  for (; count > 0; --count) group.Spawn([&] { leaves.RunOne(); });
}

Future<void> ByCoroutines(const Executor& pool, Leaves& leaves, int64_t count) {
  if (count == 1) co_return leaves.RunOne();
  const auto half = [&pool, &leaves, count] {
    return ByCoroutines(pool, leaves, count / 2);
  };
  Future<void> first = pool.Submit(half);
  co_await half();
  co_await first;
}

template <auto kRun>
Figure OnStealingPool(const Trial& trial) {
  Leaves leaves(trial);
  WorkStealingPool<> pool(trial.cores);
  pool.PrestartAll();
  return leaves.Time([&] {
    pool.Submit([&] { return kRun(pool, leaves, trial.leaves); })
        .Get()
        .IgnoreError();
  });
}

// Each node of a layer follows two of the layer before.
Figure Graph(const Trial& trial) {
  constexpr size_t kWidth = 1'024;
  Leaves leaves(trial);
  TaskGraph graph;
  std::vector<TaskGraph::Node> nodes;
  std::mt19937 random(1);
  for (size_t i = 0; i < static_cast<size_t>(trial.leaves); ++i) {
    nodes.push_back(graph.Add({}, [&] { leaves.RunOne(); }));
    if (i < kWidth) continue;
    const size_t layer = i / kWidth * kWidth - kWidth;
    graph.AddEdge(nodes[i - kWidth], nodes[i]);
    graph.AddEdge(nodes[layer + (i + 1 + random() % (kWidth - 1)) % kWidth],
                  nodes[i]);
  }
  WorkStealingPool<> pool(trial.cores);
  pool.PrestartAll();
  return leaves.Time([&] { graph.Run(pool).Get().IgnoreError(); });
}

constexpr Workload kWorkloads[] = {
    {"independent", 1'000, 4'096, 0, Independent},
    {"mutex_pool", 1'000, 256, 0, FromSubmittersToMutexPool, true},
    {"submit_fixed", 10'000, 512, 40, FromSubmitters<FixedPool<>>, true},
    {"submit_stealing", 10'000, 512, 40, FromSubmitters<WorkStealingPool<>>,
     true},
    {"join", 1'000, 4'096, 50, OnStealingPool<ByJoin>},
    {"loop", 1'000, 4'096, 50, OnStealingPool<ByLoop>},
    {"nested_groups", 1'000, 4'096, 50, OnStealingPool<ByNestedGroups>},
    {"one_group", 1'000, 128, 0, OnStealingPool<ByOneGroup>},
    {"coroutines", 1'000, 4'096, 50, OnStealingPool<ByCoroutines>},
    {"graph", 1'000, 4'096, 50, Graph},
};

}  // namespace

std::span<const Workload> Workloads() { return kWorkloads; }

const Workload* FindWorkload(absl::string_view name) {
  for (const Workload& workload : kWorkloads) {
    if (workload.name == name) return &workload;
  }
  return nullptr;
}

}  // namespace drover::bench
