#ifndef DROVER_FLOW_INTERNAL_GRAPH_PLAN_H_
#define DROVER_FLOW_INTERNAL_GRAPH_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "drover/flow/graph_options.h"

namespace drover::flow_internal {

inline constexpr Index kNone = std::numeric_limits<Index>::max();

// What a container of ready nodes gives.
struct Popped {
  Index node = kNone;
  bool more = false;  // Whether it may have another.
};

struct Edge {
  Index before;
  Index after;
};

// A graph's edges, in the form that a run needs. Everything takes linear time
// and no recursion.
class GraphPlan {
 public:
  GraphPlan() = default;
  GraphPlan(Index nodes, std::span<const Edge> edges);

  Index size() const { return static_cast<Index>(in_degrees_.size()); }
  size_t edge_count() const { return successors_.size(); }

  // In the order in which their edges were added.
  std::span<const Index> successors(Index node) const {
    return std::span(successors_)
        .subspan(offsets_[node], offsets_[node + 1] - offsets_[node]);
  }
  const std::vector<Index>& in_degrees() const { return in_degrees_; }
  const std::vector<Index>& roots() const { return roots_; }

  // The nodes of one cycle, in order, or nothing if there is none.
  const std::vector<Index>& cycle() const { return cycle_; }

  // Replaces the cost of each node by that of the costliest path that starts
  // with it. There must be no cycle.
  void SumAlongPaths(std::vector<int64_t>& costs) const;

  // Returns the costliest path, without the nodes of no cost at its end.
  std::vector<Index> LongestPath(std::vector<int64_t> costs) const;

 private:
  void Sort();
  void FindCycle(const std::vector<Index>& unmet);

  std::vector<Index> offsets_;  // Where each node's successors start.
  std::vector<Index> successors_;
  std::vector<Index> in_degrees_;
  std::vector<Index> roots_;
  // A topological order. It is empty if the order of the indices is one.
  std::vector<Index> order_;
  std::vector<Index> cycle_;
};

}  // namespace drover::flow_internal

#endif  // DROVER_FLOW_INTERNAL_GRAPH_PLAN_H_
