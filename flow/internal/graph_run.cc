#include "drover/flow/internal/graph_run.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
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
  state.ready.Configure(std::move(kinds), graph.limits);
  state.unmet = std::vector<extension::Atomic<Index>>(size);
  // This comes last, so that all is done again if memory runs out.
  state.plan = GraphPlan(size, graph.edges);
}

}  // namespace

GraphRun::GraphRun(std::shared_ptr<GraphData> graph,
                   const GraphOptions& options)
    : graph_(std::move(graph)),
      state_(graph_->run),
      keep_going_(options.keep_going),
      ranked_(options.longest_path_first),
      timed_(options.record_times || ranked_) {}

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
  for (Index node = 0; node < plan.size(); ++node) {
    state_.unmet[node].store(plan.in_degrees()[node],
                             std::memory_order_relaxed);
  }
  if (timed_) state_.times.resize(plan.size());
  state_.timed = timed_;
  state_.ready.ranks().clear();
  if (ranked_) Rank();
  state_.ready.Reset(plan.roots());
  if (timed_) started_at_ = Now();
}

void GraphRun::Rank() {
  std::vector<int64_t>& ranks = state_.ready.ranks();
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

void GraphRun::Work() {
  const TimeSlice slice = BeginTimeSlice();
  for (Index node = kNone; !stopped();) {
    if (node == kNone) node = Pop();
    if (node == kNone) return;
    node = RunNode(node);
    if (slice.ended()) return Share(node);
  }
}

Index GraphRun::Pop() {
  std::unique_lock lock(lock_);
  const Index node = state_.ready.Pop();
  const bool more = !state_.ready.empty();
  lock.unlock();
  if (more) Wake();
  return node;
}

// Leaves `node`, which may be kNone, and whatever else is ready to a later call
// of Work.
void GraphRun::Share(Index node) {
  std::unique_lock lock(lock_);
  if (node != kNone) state_.ready.Push(node);
  const bool any = !state_.ready.empty();
  lock.unlock();
  if (any) Wake();
}

Index GraphRun::RunNode(Index node) {
  if (timed_) state_.times[node].start = Now() - started_at_;
  const std::optional<absl::Status> status =
      state_.nodes[node]->body(*this, node);
  return status ? EndNode(node, *status) : kNone;
}

void GraphRun::OnEndedLater(Index node, const absl::Status& status) {
  Share(EndNode(node, status));
}

Index GraphRun::EndNode(Index node, const absl::Status& status) {
  if (timed_) {
    NodeTimes& times = state_.times[node];
    times.duration = Now() - started_at_ - times.start;
  }
  std::span<const Index> successors;
  if (status.ok()) {
    state_.states[node] = NodeState::kSucceeded;
    successors = state_.plan.successors(node);
  } else {
    OnFailed(node, status);
  }

  ReadyNodes& ready = state_.ready;
  std::unique_lock lock(lock_, std::defer_lock);
  if (ready.has_kind(node)) {
    lock.lock();
    ready.Release(node);
  }
  // The last successor is pushed first, so that the first is run first.
  Index next = kNone;
  for (auto each = successors.rbegin(); each != successors.rend(); ++each) {
    // Acquire-release: the last predecessor passes on what all of them wrote.
    if (state_.plan.in_degrees()[*each] > 1 &&
        state_.unmet[*each].fetch_sub(1, std::memory_order_acq_rel) > 1) {
      continue;
    }
    const Index shared =
        ready.may_bypass(*each) ? std::exchange(next, *each) : *each;
    if (shared == kNone) continue;
    if (!lock) lock.lock();
    ready.Push(shared);
  }
  // With nothing to go on with, the caller will look at `ready` itself.
  if (lock && next != kNone) {
    lock.unlock();
    Wake();
  }
  return next;
}

void GraphRun::OnFailed(Index node, const absl::Status& error) {
  const bool cancelled = stopped() && absl::IsCancelled(error);
  state_.states[node] = cancelled ? NodeState::kCancelled : NodeState::kFailed;
  if (cancelled) return;
  Fail(Annotate(error, "node " + TitleOf(*state_.nodes[node], node)));
  if (!keep_going_) Stop();
}

}  // namespace drover::flow_internal
