// Graphs and pipelines on every executor, with full queues, cancellations,
// drains and every worker waiting.

#include <atomic>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "tests/scheduler/composition/rig.h"

namespace drover::testing {
namespace {

// Runs `body` ten times, as a fan of nodes or as a pipeline's parallel stage.
template <class F>
Future<void> RunTenTimes(bool as_graph, const Executor& executor, F body,
                         TaskOptions options = {}) {
  if (as_graph) {
    TaskGraph graph;
    for (int i = 0; i < 10; ++i) graph.Add("", body);
    return graph.Run(executor, {.task = std::move(options)});
  }
  const auto source = [left = 10]() mutable {
    return left-- > 0 ? std::optional(0) : std::nullopt;
  };
  return RunPipeline(executor,
                     {.max_in_flight = 10, .task = std::move(options)}, source,
                     Parallel([body](int /*item*/) { return body(); }));
}

// Runs a flow whose first call is of `body`: a node, or a pipeline's source. A
// stage would not do, since the time slice may end before it is called.
template <class F>
Future<void> RunFirst(bool as_graph, const Executor& executor, F body) {
  if (as_graph) {
    TaskGraph graph;
    graph.Add("", body);
    return graph.Run(executor);
  }
  const auto source = [body](const std::stop_token& stop) {
    body(stop);
    return std::optional<int>();
  };
  return RunPipeline(executor, {}, source, Serial([](int /*item*/) {}));
}

TEST_P(EverySite, FlowIsAdmittedOnceAndKeepsItsContext) {
  for (const bool as_graph : {true, false}) {
    Promise<void> promise;
    const SharedFuture<void> go = promise.GetFuture().Share();
    std::atomic<int> ended = 0;
    Rig rig(GetParam(), 2, {.queue_capacity = 2, .context = CarryRequestId()},
            Overload::kAbort);
    const auto body = [&]() -> Future<void> {
      EXPECT_EQ(request_id, 7);
      co_await go;
      EXPECT_TRUE(rig.executor.IsCurrent());
      ended += request_id;
    };
    request_id = 7;
    Future<void> run = RunTenTimes(as_graph, rig.executor, body);
    request_id = 0;
    rig.AwaitSuspended(1);
    rig.pool->Shutdown();
    EXPECT_TRUE(promise.Set());
    EXPECT_THAT(rig.Drain(), IsEmpty());
    EXPECT_OK(run.Get());
    EXPECT_EQ(ended, 70);
    EXPECT_EQ(rig.executor.Stats().completed, 1);
  }
}

TEST_P(EveryPool, FlowGoesOnPastAFullQueueButIsRefusedByOne) {
  for (const bool as_graph : {true, false}) {
    Gate gate;
    Promise<void> promise;
    const SharedFuture<void> go = promise.GetFuture().Share();
    Rig rig(GetParam(), 1, {.queue_capacity = 1}, Overload::kAbort);
    Future<void> admitted =
        RunTenTimes(as_graph, rig.executor, [&] { return go.GetFuture(); });
    rig.AwaitSuspended(1);
    ASSERT_OK(rig.executor.Post(gate.Passer()));
    gate.AwaitArrivals(1);
    Fill(rig.executor);
    EXPECT_TRUE(promise.Set());
    EXPECT_EQ(CodeOf(RunTenTimes(as_graph, rig.executor, Nothing).Get()),
              Code::kResourceExhausted);
    gate.Open();
    EXPECT_OK(admitted.Get());
  }
}

// The first flow takes the only thread while the second is still queued, so the
// second is not admitted until the first has begun its work.
TEST_P(EveryPool, FlowThatWaitsBehindAnotherCanStillBeShed) {
  for (const bool as_graph : {true, false}) {
    Gate gate;
    Rig rig(GetParam(), 1, {.queue_capacity = 2}, Overload::kShed);
    ASSERT_OK(rig.executor.Post(gate.Passer()));
    gate.AwaitArrivals(1);
    Future<void> first =
        RunFirst(as_graph, rig.executor,
                 [&](const std::stop_token& /*stop*/) { rig.shedding = true; });
    Future<void> second = RunTenTimes(as_graph, rig.executor, Nothing);
    gate.Open();
    EXPECT_OK(first.Get());
    EXPECT_EQ(CodeOf(second.Get()), Code::kResourceExhausted);
  }
}

TEST_P(EverySite, FlowBeginsItsWorkBeforeALaterTask) {
  for (const bool as_graph : {true, false}) {
    Gate gate;
    std::atomic<bool> begun = false;
    Rig rig(GetParam(), 1, {.queue_capacity = 3});
    ASSERT_OK(rig.executor.Post(gate.Passer()));
    gate.AwaitArrivals(1);
    Future<void> run =
        RunFirst(as_graph, rig.executor,
                 [&](const std::stop_token& /*stop*/) { begun = true; });
    Future<void> later = rig.executor.Submit([&] { EXPECT_TRUE(begun); });
    gate.Open();
    EXPECT_OK(Collect(std::move(run), std::move(later)).Get().status());
  }
}

TEST_P(EverySite, CancellingAFlowStopsItsFirstBody) {
  for (const bool as_graph : {true, false}) {
    std::atomic<bool> begun = false;
    Rig rig(GetParam(), 1, {.queue_capacity = 2});
    Future<void> run =
        RunFirst(as_graph, rig.executor, [&](const std::stop_token& stop) {
          begun = true;
          AwaitStop(stop);
        });
    AwaitTrue([&] { return begun.load(); });
    run.Cancel();
    EXPECT_EQ(CodeOf(run.Get()), Code::kCancelled);
  }
}

// One worker is in the first node, which needs the other, a waiter, to run the
// second.
TEST_P(EveryParallelPool, WaiterHelpsAGraphWhoseFirstNodeIsRunning) {
  std::atomic<int> begun = 0;
  Rig rig(GetParam(), 2, {.queue_capacity = 10});
  TaskGraph graph;
  for (int i = 0; i < 2; ++i) {
    graph.Add("", [&] {
      ++begun;
      AwaitTrue([&] { return begun == 2; });
    });
  }
  const auto wait = [&] {
    Future<void> run = graph.Run(rig.executor, {.parallelism = 2});
    AwaitTrue([&] { return begun > 0; });
    return run.Get();
  };
  EXPECT_OK(rig.executor.Submit(wait).Get());
}

TEST_P(EveryParallelPool, EveryWorkerMayWaitForAFlowThatWaitsForTasks) {
  for (const bool as_graph : {true, false}) {
    std::atomic<int> ran = 0;
    Rig rig(GetParam(), 2, {.queue_capacity = 100});
    const auto inner = [&] { return rig.executor.Submit([&] { ++ran; }); };
    const auto outer = [&] {
      return RunTenTimes(!as_graph, rig.executor, inner);
    };
    const auto wait = [&] {
      return RunTenTimes(as_graph, rig.executor, outer).Get();
    };
    EXPECT_OK(Collect(rig.executor.Submit(wait), rig.executor.Submit(wait))
                  .Get()
                  .status());
    EXPECT_EQ(ran, 200);
  }
}

TEST_P(EverySite, CancelledFlowWaitsForWhatItStarted) {
  for (const bool as_graph : {true, false}) {
    for (const bool halt : {false, true}) {
      Promise<void> promise;
      const SharedFuture<void> never = promise.GetFuture().Share();
      std::atomic<int> frames = 0;
      Rig rig(GetParam(), 2, {.queue_capacity = 10});
      const auto body = [&]() -> Future<void> {
        const std::shared_ptr<void> local = OnDestruction([&] { --frames; });
        ++frames;
        co_await never;
      };
      Future<void> run = RunTenTimes(as_graph, rig.executor, body);
      AwaitTrue([&] { return frames == 10; });
      halt ? static_cast<void>(rig.pool->ShutdownNow())
           : static_cast<void>(run.Cancel());
      EXPECT_EQ(CodeOf(run.Get()), Code::kCancelled);
      EXPECT_EQ(frames, 0);
      EXPECT_THAT(rig.Drain(), IsEmpty());
    }
  }
}

TEST_P(EverySite, EndlessPipelineLetsOtherTasksAndTimersRun) {
  Rig rig(GetParam(), 1, {.queue_capacity = 10});
  std::atomic<bool> started = false;
  Future<void> endless = RunPipeline(
      rig.executor, {}, [] { return std::optional(0); },
      Serial([&](int /*item*/) { started = true; }));
  AwaitTrue([&] { return started.load(); });
  EXPECT_OK(rig.executor.Submit(Nothing).Get());
  EXPECT_EQ(CodeOf(WithTimeout(rig.timers, std::move(endless), kMoment).Get()),
            Code::kDeadlineExceeded);
  EXPECT_THAT(rig.Drain(), IsEmpty());
}

TEST_P(EveryParallelPool, WaiterGivesAnEndlessPipelinesSiblingsTheirTurn) {
  for (const bool timer : {false, true}) {
    Rig rig(GetParam(), 1, {.queue_capacity = 10});
    const auto wait = [&] {
      Future<void> endless = RunPipeline(
          rig.executor, {}, [] { return std::optional(0); },
          Serial([](int /*item*/) {}));
      return Collect(std::move(endless),
                     timer ? rig.timers.Schedule(100 * kMoment, FailWithDisk)
                           : rig.executor.Submit(FailWithDisk))
          .Get()
          .status();
    };
    EXPECT_EQ(rig.executor.Submit(wait).Get(), FailWithDisk());
  }
}

Future<void> PollByTasks(const Executor& executor,
                         const std::atomic<bool>& flag) {
  if (flag) return MakeReadyFuture();
  return executor.Submit([&] { return PollByTasks(executor, flag); });
}

TEST_P(EveryParallelPool, WaiterGivesAFlowItsTurnBesideEndlessTasks) {
  std::atomic<bool> flag = false;
  Rig rig(GetParam(), 1, {.queue_capacity = 10});
  const auto wait = [&] {
    Future<void> sets = RunTenTimes(true, rig.executor, [&] { flag = true; });
    return Collect(std::move(sets), PollByTasks(rig.executor, flag))
        .Get()
        .status();
  };
  EXPECT_OK(rig.executor.Submit(wait).Get());
}

TEST_P(EveryParallelPool, NodesRunTogetherAndAnErrorStopsTheOther) {
  Gate gate;
  Rig rig(GetParam(), 2, {.queue_capacity = 10});
  TaskGraph graph;
  const TaskGraph::Node root = graph.Add("root", Nothing);
  graph.AddEdge(root, graph.Add("waits", [&](const std::stop_token& stop) {
    gate.Pass();
    AwaitStop(stop);
  }));
  graph.AddEdge(root, graph.Add("fails", [&] {
    gate.Pass();
    return FailWithDisk();
  }));
  graph.Run(rig.executor, {.parallelism = 2, .task = {.name = "build"}});
  gate.AwaitArrivals(2);
  gate.Open();
  EXPECT_THAT(rig.Drain(), ElementsAre("build: node \"fails\": disk"));
}

TEST(FlowUnderCallerRuns, LeavesItsWorkToThePool) {
  Gate gate;
  FixedPool<CallerRuns> pool(1, {.queue_capacity = 1});
  ASSERT_OK(pool.Execute(gate.Passer()));
  gate.AwaitArrivals(1);
  Fill(pool);
  Future<void> run =
      RunTenTimes(true, pool, [&] { EXPECT_EQ(pool.WorkerIndex(), 0); });
  gate.Open();
  EXPECT_OK(run.Get());
  EXPECT_EQ(pool.Stats().ran_in_caller, 1);
}

absl::Status RunNested(const Executor& executor, int depth) {
  if (depth == 0) return absl::OkStatus();
  TaskGraph graph;
  graph.Add("", [&] { return RunNested(executor, depth - 1); });
  return graph.Run(executor).Get();
}

TEST(FlowInsideFlow, NodesWaitForGraphsNestedDeeperThanOneStack) {
  FixedPool<> pool(1);
  EXPECT_OK(RunNested(pool, Reps(10'000)));
}

// Keeps its first task for the test to run, and runs later ones at once, as a
// loop's `dispatch` does on its own thread.
struct DispatchingBackend final : ExecutorBackend {
  absl::Status TryPost(Task& task) override {
    if (++posts == 1) {
      first = std::move(task);
    } else {
      task();
    }
    return absl::OkStatus();
  }

  int posts = 0;
  Task first;
};

TEST(FlowOnABackend, IsCancelledInALaterTurnInsideItsFirstTask) {
  const auto backend = std::make_shared<DispatchingBackend>();
  Future<void> run;
  const auto stage = [&](int /*item*/, const std::stop_token& stop) {
    if (backend->posts == 1) return;
    run.Cancel();
    EXPECT_TRUE(stop.stop_requested());
  };
  run = RunPipeline(
      MakeExecutor(backend), {}, [] { return std::optional(0); },
      Serial(stage));
  backend->first();
  EXPECT_EQ(CodeOf(run.Get()), Code::kCancelled);
}

TEST(FlowDump, ShowsARunWhoseFirstNodesHaveNotReturned) {
  Gate gate;
  FixedPool<> pool(1);
  TaskGraph graph;
  graph.Add("", gate.Passer());
  Future<void> run = graph.Run(pool, {.task = {.name = "build"}});
  gate.AwaitArrivals(1);
  const JobDump dump = DumpJobs(pool);
  gate.Open();
  ASSERT_EQ(dump.jobs.size(), 1);
  EXPECT_EQ(dump.jobs[0].name, "build");
}

TEST(FlowDump, ShowsWhatANodeWaitsFor) {
  ManualExecutor executor;
  AsyncMutex mutex("index");
  const std::optional<Permit> held = mutex.TryAcquire();
  TaskGraph graph;
  graph.Add("", [&] { return mutex.Acquire(); });
  Future<void> run = graph.Run(executor, {.task = {.name = "build"}});
  executor.RunUntilIdle();
  const JobDump dump = DumpJobs(executor);
  ASSERT_EQ(dump.jobs.size(), 1);
  EXPECT_EQ(dump.jobs[0].name, "build");
  EXPECT_THAT(dump.ToString(), HasSubstr("mutex \"index\""));
  run.Cancel();
}

}  // namespace
}  // namespace drover::testing
