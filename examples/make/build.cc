#include "examples/make/build.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <iostream>
#include <map>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "drover/flow/task_graph.h"
#include "drover/runtime/future.h"
#include "drover/runtime/promise.h"
#include "drover/scheduler/fixed_pool.h"
#include "examples/make/children.h"
#include "examples/make/rules.h"
#include "examples/make/signals.h"

namespace mini_make {
namespace {

using Node = drover::TaskGraph::Node;

// Writes the line in one piece, so that no command's output can split it.
void PrintLine(std::ostream& out, const auto&... parts) {
  out << absl::StrCat(parts..., "\n") << std::flush;
}

drover::Future<void> StartCommand(Children& children, const Rule& rule) {
  drover::Promise<void> promise;
  drover::Future<void> future = promise.GetFuture();
  // Now a run that is stopped waits for the command, and does not abandon it.
  promise.MarkRunning();
  children.Start(rule.command, [&rule, promise = std::move(promise)](
                                   absl::Status status) mutable {
    if (!status.ok())
      PrintLine(std::cerr, "FAILED ", rule.name, ": ", status.message());
    promise.Set(std::move(status));
  });
  return future;
}

// Handles `signals` until `run` is ready.
BuildResult Supervise(drover::Future<void> run, Children& children,
                      const sigset_t& signals) {
  BuildResult result;
  std::atomic<bool> ended = false;
  std::stop_source cancel;
  std::move(run).OnReady(
      [&](absl::Status status) {
        result.status = std::move(status);
        ended = true;
        kill(getpid(), SIGCHLD);  // This wakes the loop below.
      },
      cancel.get_token());
  while (!ended) {
    int signal = 0;
    sigwait(&signals, &signal);
    if (signal == SIGCHLD) {
      children.Reap();
    } else if (result.signal == 0) {
      result.signal = signal;
      cancel.request_stop();
      children.Interrupt(signal);
      PrintLine(std::cerr, "Interrupted; a second signal kills the commands");
    } else {
      children.Interrupt(SIGKILL);
    }
  }
  return result;
}

void PrintSummary(const std::vector<Rule>& rules,
                  const drover::TaskGraph& graph,
                  const std::vector<Node>& nodes) {
  const absl::StatusOr<drover::GraphTimes> times = graph.Times();
  if (!times.ok()) return;  // The graph has a cycle, so nothing has run.
  using enum drover::NodeState;
  std::map<drover::NodeState, int> count;
  for (const Node node : nodes) ++count[graph.state(node)];
  PrintLine(std::cout, count[kSucceeded], " succeeded, ", count[kFailed],
            " failed, ", count[kNotRun] + count[kCancelled], " not run");
  PrintLine(std::cout, "Critical path:");
  for (const Node node : times->critical_path) {
    const absl::Duration took = times->nodes[node.index()].duration;
    PrintLine(std::cout, "  ", rules[node.index()].name, " ",
              absl::FormatDuration(absl::Trunc(took, absl::Milliseconds(1))));
  }
}

}  // namespace

BuildResult Build(const std::vector<Rule>& rules, BuildOptions options) {
  const sigset_t signals = BlockSignals();
  Children children;
  std::atomic<int> started = 0;

  drover::TaskGraph graph;
  const drover::TaskGraph::Kind job = graph.AddKind(options.jobs);
  std::vector<Node> nodes;
  nodes.reserve(rules.size());
  for (const Rule& rule : rules) {
    const auto start = [&] {
      PrintLine(std::cout, "[", ++started, "/", rules.size(), "] ", rule.name);
      return StartCommand(children, rule);
    };
    // The graph's errors quote this name, so a cycle comes with its lines.
    nodes.push_back(
        graph.Add(absl::StrCat(rule.name, " (line ", rule.line, ")"), start,
                  {.kind = job}));
  }
  for (size_t i = 0; i < rules.size(); ++i) {
    for (const size_t before : rules[i].dependencies)
      graph.AddEdge(nodes[before], nodes[i]);
  }

  // A node only starts its command, so one thread serves any number of jobs.
  // Errors after the first go to on_error, and have been printed already.
  drover::FixedPool<> pool(1, {.on_error = [](const absl::Status&) {}});
  BuildResult result = Supervise(
      graph.Run(pool, {.keep_going = options.keep_going, .record_times = true}),
      children, signals);
  PrintSummary(rules, graph, nodes);
  return result;
}

}  // namespace mini_make
