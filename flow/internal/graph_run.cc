#include "drover/flow/internal/graph_run.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "drover/flow/internal/annotate.h"

namespace drover::flow_internal {
namespace {

absl::Status CycleError(const RunState& state) {
  constexpr size_t kMaxNames = 32;
  const std::vector<Index>& cycle = state.plan.cycle();
  const auto title = [&](Index node) {
    return TitleOf(*state.nodes[node], node);
  };
  std::string message = "the graph has a cycle: ";
  for (size_t i = 0; i < std::min(cycle.size(), kMaxNames); ++i) {
    absl::StrAppend(&message, title(cycle[i]), " -> ");
  }
  if (cycle.size() > kMaxNames) {
    absl::StrAppend(&message, cycle.size() - kMaxNames, " more -> ");
  }
  return absl::InvalidArgumentError(message + title(cycle.front()));
}

void Replan(GraphData& graph) {
  RunState& state = graph.run;
  const auto size = static_cast<Index>(graph.nodes.size());
  std::vector<Index> kinds(size);
  state.nodes.resize(size);
  for (Index index = 0; NodeData& node : graph.nodes) {
    kinds[index] = node.kind;
    state.nodes[index++] = &node;
  }
  state.ranked.Configure(std::move(kinds), graph.limits);
  state.met = std::vector<extension::Atomic<Index>>(size);
  // This comes last, so that all is done again if memory runs out.
  state.plan = GraphPlan(size, graph.edges);
}

}  // namespace

GraphRun::GraphRun(std::shared_ptr<GraphData> graph,
                   const GraphOptions& options)
    : graph_(std::move(graph)),
      state_(graph_->run),
      keep_going_(options.keep_going),
      longest_path_first_(options.longest_path_first),
      timed_(options.record_times || longest_path_first_) {}

GraphRun::~GraphRun() {
  // Release: pairs with the acquires in Prepare and in TaskGraph.
  if (has_graph_) graph_->running.store(false, std::memory_order_release);
}

absl::Status GraphRun::Prepare() {
  has_graph_ = !graph_->running.exchange(true, std::memory_order_acquire);
  if (!has_graph_) {
    return absl::FailedPreconditionError(
        "the graph's previous run has not ended; wait for its future first");
  }
  state_.timed = false;
  state_.states.assign(graph_->nodes.size(), NodeState::kNotRun);
  if (state_.plan.size() != graph_->nodes.size() ||
      state_.plan.edge_count() != graph_->edges.size()) {
    Replan(*graph_);
  }
  return state_.plan.cycle().empty() ? absl::OkStatus() : CycleError(state_);
}

void GraphRun::Start() {
  const GraphPlan& plan = state_.plan;
  if (std::exchange(state_.has_partial_counts, true)) {
    for (auto& count : state_.met) count.store(0, std::memory_order_relaxed);
  }
  uses_counts_ = plan.edge_count() + plan.roots().size() > plan.size();
  if (timed_) state_.times.resize(plan.size());
  state_.timed = timed_;
  state_.ranked.ranks().clear();
  if (longest_path_first_) Rank();
  ranked_ = longest_path_first_ || state_.ranked.has_kinds();
  ranked_ ? state_.ranked.Reset(plan.roots())
          : state_.stacks.Reset(parallelism(), plan.roots());
  if (timed_) started_at_ = Now();
}

// Only a run that has stopped or failed can leave a node with some of its
// predecessors counted.
void GraphRun::Finish() {
  state_.has_partial_counts =
      stopped() || failed_.load(std::memory_order_relaxed);
}

// Counts one predecessor of `node`, and returns whether it was the last. That
// one clears the count, so the next run need not pass over them all.
bool GraphRun::CountPredecessor(Index node) {
  const Index needed = state_.plan.in_degrees()[node];
  if (needed == 1) return true;
  extension::Atomic<Index>& met = state_.met[node];
  // Acquire-release: the last predecessor passes on what all of them wrote.
  if (met.fetch_add(1, std::memory_order_acq_rel) + 1 < needed) return false;
  met.store(0, std::memory_order_relaxed);
  return true;
}

void GraphRun::Rank() {
  std::vector<int64_t>& ranks = state_.ranked.ranks();
  ranks.resize(state_.plan.size());
  for (Index node = 0; node < state_.plan.size(); ++node) {
    const int64_t given = state_.nodes[node]->cost;
    // With no costs at all, the path with the most nodes comes first.
    ranks[node] = given != kUnknownCost
                      ? given
                      : std::max<int64_t>(state_.times[node].duration, 1);
  }
  state_.plan.SumAlongPaths(ranks);
}

void GraphRun::Work(int lane) {
  const TimeSlice slice = BeginTimeSlice();
  for (Index node = kNone; !stopped();) {
    if (node == kNone) {
      const Popped popped =
          ranked_ ? state_.ranked.Pop() : state_.stacks.Pop(lane);
      if (popped.node == kNone) return;
      if (popped.more) Wake();
      node = popped.node;
    }
    node = RunNode(lane, node);
    if (slice.ended()) {
      Push(lane, node);
      return Wake();
    }
  }
}

void GraphRun::Push(int lane, Index node) {
  if (node == kNone) return;
  ranked_ ? state_.ranked.Push(node) : state_.stacks.Push(lane, node);
}

Index GraphRun::RunNode(int lane, Index node) {
  // Other cores have the successors' counts, which can travel while this runs.
  if (uses_counts_) {
    for (const Index successor : state_.plan.successors(node))
      extension::Prefetch(&state_.met[successor]);
  }
  if (timed_) state_.times[node].start = Now() - started_at_;
  const std::optional<absl::Status> status =
      state_.nodes[node]->body(*this, node);
  return status ? EndNode(lane, node, *status) : kNone;
}

// The calling thread has no lane, and any lane will steal from the first.
void GraphRun::OnEndedLater(Index node, const absl::Status& status) {
  Push(/*lane=*/0, EndNode(/*lane=*/0, node, status));
}

Index GraphRun::EndNode(int lane, Index node, const absl::Status& status) {
  if (timed_) {
    NodeTimes& times = state_.times[node];
    times.duration = Now() - started_at_ - times.start;
  }
  if (!status.ok()) OnFailed(node, status);
  if (ranked_) state_.ranked.Release(node);
  if (!status.ok()) return kNone;
  state_.states[node] = NodeState::kSucceeded;

  // The last successor is pushed first, so that the first is run first.
  const std::span<const Index> successors = state_.plan.successors(node);
  Index next = kNone;
  for (auto each = successors.rbegin(); each != successors.rend(); ++each) {
    if (!CountPredecessor(*each)) continue;
    if (ranked_) {
      state_.ranked.Push(*each);
    } else if (const Index later = std::exchange(next, *each); later != kNone) {
      state_.stacks.Push(lane, later);
      Wake();
    }
  }
  return next;
}

void GraphRun::OnFailed(Index node, const absl::Status& error) {
  const bool cancelled = stopped() && absl::IsCancelled(error);
  state_.states[node] = cancelled ? NodeState::kCancelled : NodeState::kFailed;
  if (cancelled) return;
  failed_.store(true, std::memory_order_relaxed);
  Fail(Annotate(error, "node " + TitleOf(*state_.nodes[node], node)));
  if (!keep_going_) Stop();
}

}  // namespace drover::flow_internal
