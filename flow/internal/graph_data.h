// What a TaskGraph shares with its run.

#ifndef DROVER_FLOW_INTERNAL_GRAPH_DATA_H_
#define DROVER_FLOW_INTERNAL_GRAPH_DATA_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "drover/flow/graph_options.h"
#include "drover/flow/internal/graph_plan.h"
#include "drover/flow/internal/node_stacks.h"
#include "drover/flow/internal/ranked_nodes.h"
#include "drover/runtime/extension.h"

namespace drover::flow_internal {

class GraphRun;

// Calls the user's callable, and returns as ParallelJob::Call does.
using NodeBody =
    absl::AnyInvocable<std::optional<absl::Status>(GraphRun& run, Index node)>;

// Times and costs are in nanoseconds.
inline constexpr int64_t kUnknownCost = -1;

struct NodeData {
  NodeData(NodeBody&& f, std::string&& title, int64_t given_cost, Index of_kind)
      : body(std::move(f)),
        name(std::move(title)),
        cost(given_cost),
        kind(of_kind) {}

  NodeBody body;
  std::string name;
  int64_t cost;  // The cost that the user gave, or kUnknownCost.
  Index kind;    // Or kNone.
};

struct NodeTimes {
  int64_t start = 0;
  int64_t duration = 0;
};

// All that a run uses. It is kept between runs, so that they need not allocate.
struct RunState {
  GraphPlan plan;
  std::vector<NodeData*> nodes;
  // A run keeps its ready nodes in one of these two.
  NodeStacks stacks;
  RankedNodes ranked;
  // How many predecessors of each node that is not ready have succeeded.
  std::vector<extension::Atomic<Index>> met;
  bool has_partial_counts = false;  // If not, all of `met` are zero.
  std::vector<NodeState> states;
  // Whether `times` is of the latest run. A node that this did not reach keeps
  // its earlier time, as its cost.
  bool timed = false;
  std::vector<NodeTimes> times;
};

struct GraphData {
  // A run reads these only before it is submitted. It then uses the nodes
  // through pointers, which adding to a deque leaves valid.
  std::deque<NodeData> nodes;
  std::vector<Edge> edges;
  std::vector<int64_t> limits;  // By kind.
  absl::Status misuse;  // The first bad argument, which fails every run.

  // While this is set, `run` belongs to a GraphRun.
  extension::Atomic<bool> running{false};
  RunState run;
};

// For messages: the node's name in quotes, or its index if it has none.
inline std::string TitleOf(const NodeData& node, Index index) {
  return node.name.empty() ? absl::StrCat("#", index)
                           : absl::StrCat("\"", node.name, "\"");
}

}  // namespace drover::flow_internal

#endif  // DROVER_FLOW_INTERNAL_GRAPH_DATA_H_
