#include "drover/flow/task_graph.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/flow/internal/dot.h"
#include "drover/runtime/promise.h"

namespace drover {
namespace {

using flow_internal::GraphData;
using flow_internal::Index;

uint32_t NewGraphId() {
  static constinit std::atomic<uint32_t> next{0};
  // The id is odd, so that it is never the zero of a default handle.
  return next.fetch_add(2, std::memory_order_relaxed) + 1;
}

void NoteMisuse(GraphData& graph, absl::string_view what) {
  graph.misuse.Update(absl::InvalidArgumentError(what));
}

// Returns null while a run is under way.
const flow_internal::RunState* EndedRun(const GraphData& graph) {
  // Acquire: pairs with the release in ~GraphRun.
  return graph.running.load(std::memory_order_acquire) ? nullptr : &graph.run;
}

}  // namespace

TaskGraph::TaskGraph()
    : id_(NewGraphId()), data_(std::make_shared<GraphData>()) {}

TaskGraph::Node TaskGraph::AddBody(std::string&& name,
                                   flow_internal::NodeBody&& body,
                                   const NodeOptions& options) {
  const int64_t index = size();
  if (index == kMaxSize) {
    NoteMisuse(*data_, "the graph has more than 2^31 nodes");
    return {};
  }
  if (options.kind != Kind() && !Owns(options.kind)) {
    NoteMisuse(*data_, absl::StrCat("the kind of node \"", name,
                                    "\" is from another graph"));
  }
  if (options.cost && *options.cost < absl::ZeroDuration()) {
    NoteMisuse(*data_,
               absl::StrCat("the cost of node \"", name, "\" is below zero"));
  }
  data_->nodes.emplace_back(
      std::move(body), std::move(name),
      options.cost ? absl::ToInt64Nanoseconds(*options.cost)
                   : flow_internal::kUnknownCost,
      Owns(options.kind) ? options.kind.index() : flow_internal::kNone);
  return {id_, static_cast<Index>(index)};
}

void TaskGraph::AddEdge(Node before, Node after) {
  if (!Owns(before) || !Owns(after)) {
    NoteMisuse(*data_, "AddEdge() was given a node that is not of this graph");
  } else if (data_->edges.size() == size_t{kMaxSize}) {
    NoteMisuse(*data_, "the graph has more than 2^31 edges");
  } else {
    data_->edges.push_back({before.index(), after.index()});
  }
}

TaskGraph::Kind TaskGraph::AddKind(int64_t limit) {
  if (limit < 1) {
    NoteMisuse(*data_, absl::StrCat("the limit of a kind (", limit,
                                    ") must be at least 1"));
  }
  data_->limits.push_back(limit);
  return {id_, static_cast<Index>(data_->limits.size() - 1)};
}

Future<void> TaskGraph::Run(const Executor& executor, GraphOptions options) {
  const int parallelism = options.parallelism.value_or(executor.parallelism());
  if (!data_->misuse.ok()) return MakeFailedFuture<void>(data_->misuse);
  auto run = std::make_unique<flow_internal::GraphRun>(data_, options);
  if (absl::Status status = run->Prepare(); !status.ok()) {
    return MakeFailedFuture<void>(std::move(status));
  }
  return extension::ParallelJob::Submit(executor, std::move(run), parallelism,
                                        std::move(options.task));
}

int64_t TaskGraph::size() const { return std::ssize(data_->nodes); }

const std::string& TaskGraph::name(Node node) const {
  static const auto* const kNoName = new std::string;
  return Owns(node) ? data_->nodes[node.index()].name : *kNoName;
}

NodeState TaskGraph::state(Node node) const {
  const flow_internal::RunState* const run = EndedRun(*data_);
  return run != nullptr && Owns(node) && node.index() < run->states.size()
             ? run->states[node.index()]
             : NodeState::kNotRun;
}

absl::StatusOr<GraphTimes> TaskGraph::Times() const {
  const flow_internal::RunState* const run = EndedRun(*data_);
  if (run == nullptr || !run->timed) {
    return absl::FailedPreconditionError(
        run == nullptr ? "the graph's run has not ended"
                       : "Times() needs a run with GraphOptions::record_times");
  }
  GraphTimes times;
  times.nodes.resize(data_->nodes.size());
  std::vector<int64_t> durations(run->plan.size());
  for (Index node = 0; node < run->plan.size(); ++node) {
    if (run->states[node] == NodeState::kNotRun) continue;
    durations[node] = run->times[node].duration;
    times.nodes[node] = {absl::Nanoseconds(run->times[node].start),
                         absl::Nanoseconds(durations[node])};
  }
  for (const Index node : run->plan.LongestPath(std::move(durations))) {
    times.critical_path.push_back({id_, node});
  }
  return times;
}

std::string TaskGraph::ToDot() const {
  std::vector<flow_internal::DotNode> nodes;
  const absl::StatusOr<GraphTimes> times = Times();
  for (Index index = 0; index < size(); ++index) {
    const Node node = {id_, index};
    nodes.push_back({name(node), state(node)});
    if (times.ok() && state(node) != NodeState::kNotRun) {
      nodes.back().duration = times->nodes[index].duration;
    }
  }
  if (times.ok()) {
    for (const Node node : times->critical_path) {
      nodes[node.index()].critical = true;
    }
  }
  return flow_internal::WriteDot(nodes, data_->edges);
}

}  // namespace drover
