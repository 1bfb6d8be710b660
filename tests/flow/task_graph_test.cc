#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

using Node = TaskGraph::Node;

class TaskGraphTest : public VirtualTime {
 protected:
  // Adds a node that logs its name as it starts, and ends that much later.
  Node Add(const std::string& name, int seconds = 0,
           const NodeOptions& options = {}) {
    const auto body = [this, name, seconds] {
      started_.push_back(name);
      return seconds > 0 ? After(seconds, 0) : MakeReadyFuture(0);
    };
    return graph_.Add(name, body, options);
  }

  void Chain(const std::vector<Node>& nodes) {
    for (size_t i = 1; i < nodes.size(); ++i)
      graph_.AddEdge(nodes[i - 1], nodes[i]);
  }

  absl::Status Run(GraphOptions options = {}) {
    started_.clear();
    Future<void> run = graph_.Run(executor_, std::move(options));
    for (Advance(0); !run.IsReady();) Advance(1);
    return run.Get();
  }

  TaskGraph graph_;
  std::vector<std::string> started_;
};

TEST_F(TaskGraphTest, EmptyGraphSucceeds) { EXPECT_OK(Run()); }

TEST_F(TaskGraphTest, RunsInOrderOfEdgesAgainAndAgain) {
  const Node last = Add("last");
  const Node first = Add("first");
  Chain({first, Add("left", 2), last});
  Chain({first, Add("right", 3), last});
  for (int run = 1; run <= 2; ++run) {
    EXPECT_OK(Run());
    EXPECT_THAT(started_, ElementsAre("first", "left", "right", "last"));
    EXPECT_EQ(Seconds(), 3 * run);
  }
}

TEST_F(TaskGraphTest, ErrorNamesItsNodeAndCancelsTheRest) {
  const Node slow = Add("slow", 100);
  const Node link = graph_.Add("link", [&] { return After(1, Error("disk")); });
  const Node later = Add("later");
  graph_.AddEdge(link, later);
  EXPECT_EQ(Run(), Error("node \"link\": disk"));
  EXPECT_EQ(Seconds(), 1);
  EXPECT_EQ(graph_.state(slow), NodeState::kCancelled);
  EXPECT_EQ(graph_.state(link), NodeState::kFailed);
  EXPECT_EQ(graph_.state(later), NodeState::kNotRun);
  EXPECT_THAT(errors_.items(), IsEmpty());
}

TEST_F(TaskGraphTest, KeepGoingSkipsOnlyDependentsAndReportsLaterErrors) {
  Chain({graph_.Add("one", [] { return Error("a"); }), Add("skipped")});
  graph_.Add("", [] { return Error("b"); });
  Chain({Add("slow", 5), Add("spared")});
  EXPECT_EQ(Run({.keep_going = true}), Error("node \"one\": a"));
  EXPECT_THAT(started_, ElementsAre("slow", "spared"));
  EXPECT_THAT(errors_.items(), ElementsAre("node #2: b"));
}

TEST(TaskGraphError, KeepsTheNameOfTheTaskThatANodeReturned) {
  std::string name;
  ManualExecutor executor({.on_error = [&](const absl::Status& error) {
    name = TaskNameOf(error);
  }});
  TaskGraph graph;
  graph.Add("node", [&] {
    return executor.Submit([] { return absl::InternalError("no"); },
                           {.name = "inner"});
  });
  graph.Run(executor, {.task = {.name = "run"}});
  executor.RunUntilIdle();
  EXPECT_EQ(name, "inner");
}

TEST_F(TaskGraphTest, ExceptionCanBeRecovered) {
  graph_.Add("throws", [] { throw std::out_of_range("far"); });
  EXPECT_THROW(std::rethrow_exception(ExceptionOf(Run())), std::out_of_range);
}

TEST_F(TaskGraphTest, CycleIsRefusedWithItsNames) {
  const Node a = Add("a");
  Chain({Add("before"), a, Add("b"), Add("c"), a, Add("after")});
  const absl::Status status = Run();
  EXPECT_EQ(CodeOf(status), Code::kInvalidArgument);
  EXPECT_THAT(MessageOf(status), HasSubstr(R"(: "a" -> "b" -> "c" -> "a")"));
  EXPECT_THAT(started_, IsEmpty());
}

TEST_F(TaskGraphTest, BadArgumentFailsEveryRun) {
  const auto error_after = [&](auto misuse) {
    graph_ = TaskGraph();
    misuse(Add("a"));
    EXPECT_EQ(CodeOf(Run()), Code::kInvalidArgument);
    return MessageOf(Run());
  };
  TaskGraph other;
  EXPECT_THAT(error_after([&](Node a) { Chain({a, other.Add("b", Nothing)}); }),
              HasSubstr("not of this graph"));
  EXPECT_THAT(error_after([&](Node a) { Chain({a, a}); }), HasSubstr("cycle"));
  EXPECT_THAT(error_after([&](Node) { graph_.AddKind(0); }),
              HasSubstr("limit"));
  EXPECT_THAT(
      error_after([&](Node) { Add("b", 0, {.kind = other.AddKind(1)}); }),
      HasSubstr("another graph"));
  EXPECT_THAT(error_after([&](Node) { Add("b", 0, {.cost = -kForever}); }),
              HasSubstr("below zero"));
  EXPECT_EQ(CodeOf(other.Run(executor_, {.parallelism = 0}).Get()),
            Code::kInvalidArgument);
}

TEST_F(TaskGraphTest, RunIsUndisturbedByAnotherRunAChangeOrTheDestructor) {
  Chain({Add("a", 1), Add("b")});
  Future<void> run = graph_.Run(executor_);
  Advance(0);
  EXPECT_EQ(CodeOf(graph_.Run(executor_).Get()), Code::kFailedPrecondition);
  for (int i = 0; i < 100; ++i) Add("late");
  graph_ = TaskGraph();
  Advance(1);
  EXPECT_OK(run.Get());
  EXPECT_THAT(started_, ElementsAre("a", "b"));
}

TEST_F(TaskGraphTest, RunsAgainAfterACancellationAndAfterGrowing) {
  const Node join = Add("join");
  Chain({Add("quick"), join});
  Chain({Add("slow", 2, {.kind = graph_.AddKind(1)}), join});
  Future<void> run = graph_.Run(executor_);
  Advance(1);
  run.Cancel();
  Advance(0);
  EXPECT_EQ(CodeOf(run.Get()), Code::kCancelled);
  Chain({join, Add("new")});
  EXPECT_OK(Run());
  EXPECT_THAT(started_, ElementsAre("quick", "slow", "join", "new"));
}

TEST_F(TaskGraphTest, KindIsLimitedAndOthersAreNot) {
  const TaskGraph::Kind links = graph_.AddKind(2);
  for (int i = 0; i < 5; ++i) Add("link", 1, {.kind = links});
  for (int i = 0; i < 5; ++i) Add("other", 3);
  EXPECT_OK(Run());
  EXPECT_EQ(Seconds(), 3);
  EXPECT_EQ(started_[2], "other");
  EXPECT_EQ(started_.back(), "link");
}

TEST_F(TaskGraphTest, LongestPathComesFirstByGivenOrMeasuredCost) {
  Chain({Add("short", 1), Add("end", 1)});
  Add("long", 5);
  Add("claims", 1, {.cost = absl::Seconds(3)});
  EXPECT_OK(Run({.longest_path_first = true}));
  EXPECT_THAT(started_, ElementsAre("claims", "short", "long", "end"));
  EXPECT_OK(Run({.longest_path_first = true}));
  EXPECT_THAT(started_, ElementsAre("long", "claims", "short", "end"));
}

TEST_F(TaskGraphTest, GivesTimesAndTheCriticalPath) {
  const Node first = Add("first", 1);
  const Node slow = Add("slow", 4);
  const Node last = Add("last", 2);
  Chain({first, Add("quick", 3), last});
  Chain({first, slow, last});
  EXPECT_OK(Run());
  EXPECT_THAT(MessageOf(graph_.Times().status()), HasSubstr("record_times"));
  EXPECT_OK(Run({.record_times = true}));
  const GraphTimes times = graph_.Times().value();
  EXPECT_THAT(times.critical_path, ElementsAre(first, slow, last));
  EXPECT_EQ(times.nodes[last.index()].start, absl::Seconds(5));
  EXPECT_EQ(times.nodes[last.index()].duration, absl::Seconds(2));
}

TEST_F(TaskGraphTest, NamesStayTextInDot) {
  Chain({Add("\"]; a -> b [\\N &lt; é\n", 1),
         graph_.Add("", [] { return Error("no"); })});
  EXPECT_FALSE(Run({.record_times = true}).ok());
  EXPECT_EQ(graph_.ToDot(), R"(digraph {
  node [shape=box];
  0 [label="\"]; a -> b [\\N &amp;lt; é\n\n1s", style=bold];
  1 [label="#1\n0", color=red];
  0 -> 1;
}
)");
}

TEST_F(TaskGraphTest, NodeMayRunAnotherGraphButNotItsOwn) {
  TaskGraph inner;
  inner.Add("again", [&] { return graph_.Run(executor_); });
  graph_.Add("inner", [&] { return inner.Run(executor_); });
  EXPECT_THAT(MessageOf(Run()),
              HasSubstr(R"(node "inner": node "again": the graph's previous)"));
}

TEST_F(TaskGraphTest, ItemThatANodeOnlyWaitedForGoesBack) {
  Channel<int> channel(1);
  ASSERT_OK(channel.TrySend(7));
  graph_.Add("peek", [&] { return channel.Receive(); });
  EXPECT_OK(Run());
  EXPECT_EQ(*channel.TryReceive(), 7);
}

// A random graph, in which each node hashes the values of those before it.
class RandomGraph {
 public:
  RandomGraph(std::mt19937& random, const Executor& executor)
      : nodes_(1 + random() % 60) {
    const TaskGraph::Kind kind = graph.AddKind(kLimit);
    // The nodes are added out of order, so that the plan has to sort them.
    std::vector<size_t> order(nodes_.size());
    for (size_t i = 0; i < order.size(); ++i) order[i] = i;
    std::ranges::shuffle(order, random);
    for (const size_t i : order) {
      Spec& spec = nodes_[i];
      for (auto n = random() % 4; i > 0 && n > 0; --n) {
        spec.inputs.push_back(random() % i);
      }
      spec.fails = random() % 40 == 0;
      spec.limited = random() % 3 == 0;
      const NodeOptions options = {.kind = spec.limited ? kind : GraphKind()};
      const auto body = [this, &spec] { return Compute(spec); };
      spec.node = random() % 4 == 0
                      ? graph.Add(
                            "", [=] { return executor.Submit(body); }, options)
                      : graph.Add("", body, options);
    }
    for (const Spec& spec : nodes_) {
      for (const size_t input : spec.inputs) {
        graph.AddEdge(nodes_[input].node, spec.node);
      }
    }
  }

  // Returns whether every node succeeded.
  bool RunSerially() {
    const auto has_value = [this](size_t i) { return nodes_[i].value != 0; };
    bool ok = true;
    for (Spec& spec : nodes_) {
      if (std::ranges::all_of(spec.inputs, has_value)) ok &= Compute(spec).ok();
    }
    return ok;
  }

  // A node that has not succeeded has the value zero.
  std::vector<uint64_t> TakeValues() {
    std::vector<uint64_t> values;
    values.reserve(nodes_.size());
    for (Spec& spec : nodes_) values.push_back(std::exchange(spec.value, 0));
    return values;
  }

  TaskGraph graph;

 private:
  static constexpr int kLimit = 2;

  struct Spec {
    Node node;
    std::vector<size_t> inputs;
    bool fails = false;
    bool limited = false;
    uint64_t value = 0;
  };

  absl::Status Compute(Spec& spec) {
    if (spec.limited) EXPECT_LE(++limited_, kLimit);
    EXPECT_EQ(spec.value, 0);
    uint64_t value = spec.node.index();
    for (const size_t input : spec.inputs)
      value = value * 31 + nodes_[input].value;
    if (!spec.fails) spec.value = 2 * value + 1;
    if (spec.limited) --limited_;
    return spec.fails ? absl::InternalError("fails") : absl::OkStatus();
  }

  std::vector<Spec> nodes_;
  std::atomic<int> limited_ = 0;
};

TEST(TaskGraphProperty, GivesWhatSerialExecutionDoes) {
  Errors later_errors;
  WorkStealingPool<> pool(4, {.on_error = later_errors.Handler()});
  for (int seed = 0; seed < Reps(2'000); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(static_cast<uint32_t>(seed));
    RandomGraph subject(random, pool);
    const bool ok = subject.RunSerially();
    const std::vector<uint64_t> expected = subject.TakeValues();
    for (const bool keep_going : {false, true}) {
      const bool ranked = random() % 2 == 0;
      Future<void> run = subject.graph.Run(
          pool, {.keep_going = keep_going, .longest_path_first = ranked});
      ASSERT_EQ(run.Get().ok(), ok);
      const std::vector<uint64_t> values = subject.TakeValues();
      for (size_t i = 0; i < values.size(); ++i) {
        if (ok || keep_going || values[i] != 0)
          ASSERT_EQ(values[i], expected[i]);
      }
    }
  }
}

TEST(TaskGraph, RunAfterAFailureCountsPredecessorsAfresh) {
  const FixedPool<> pool(1);
  Log<int> log;
  bool fails = true;
  TaskGraph graph;
  const TaskGraph::Node first = graph.Add("first", log.Adder(1));
  const TaskGraph::Node second = graph.Add("second", [&] {
    log.Add(2);
    return std::exchange(fails, false) ? absl::AbortedError("")
                                       : absl::OkStatus();
  });
  const TaskGraph::Node last = graph.Add("last", log.Adder(3));
  graph.AddEdge(first, last);
  graph.AddEdge(second, last);
  EXPECT_EQ(CodeOf(graph.Run(pool, {.keep_going = true}).Get()),
            Code::kAborted);
  EXPECT_OK(graph.Run(pool).Get());
  EXPECT_OK(graph.Run(pool).Get());
  EXPECT_THAT(log.items(), ElementsAre(1, 2, 1, 2, 3, 1, 2, 3));
}

}  // namespace
}  // namespace drover::testing
