#include "drover/flow/internal/graph_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

namespace drover::flow_internal {

GraphPlan::GraphPlan(Index nodes, std::span<const Edge> edges)
    : offsets_(size_t{nodes} + 1),
      successors_(edges.size()),
      in_degrees_(nodes) {
  bool sorted = true;
  for (const Edge& edge : edges) {
    ++offsets_[edge.before];
    ++in_degrees_[edge.after];
    sorted &= edge.before < edge.after;
  }
  // Each offset starts as the end of its range, and moves down as that is
  // filled.
  std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
  for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
    successors_[--offsets_[edge->before]] = edge->after;
  }
  for (Index node = 0; node < nodes; ++node) {
    if (in_degrees_[node] == 0) roots_.push_back(node);
  }
  if (!sorted) Sort();
}

// Kahn's algorithm.
void GraphPlan::Sort() {
  std::vector<Index> unmet = in_degrees_;
  order_ = roots_;
  for (size_t i = 0; i < order_.size(); ++i) {
    for (const Index next : successors(order_[i])) {
      if (--unmet[next] == 0) order_.push_back(next);
    }
  }
  if (order_.size() < size()) FindCycle(unmet);
}

// Each node that could not be sorted has a predecessor that could not be
// either. So a walk back through those, once it is as long as the graph, is in
// a cycle.
void GraphPlan::FindCycle(const std::vector<Index>& unmet) {
  std::vector<Index> predecessor(size());
  Index start = 0;
  for (Index node = 0; node < size(); ++node) {
    if (unmet[node] == 0) continue;
    start = node;
    for (const Index next : successors(node)) predecessor[next] = node;
  }
  for (Index step = 0; step < size(); ++step) start = predecessor[start];
  cycle_ = {start};
  while (predecessor[cycle_.back()] != start) {
    cycle_.push_back(predecessor[cycle_.back()]);
  }
  std::ranges::reverse(cycle_);
  std::rotate(cycle_.begin(), std::ranges::min_element(cycle_), cycle_.end());
}

void GraphPlan::SumAlongPaths(std::vector<int64_t>& costs) const {
  constexpr int64_t kMaxCost = std::numeric_limits<int64_t>::max();
  for (Index position = size(); position-- > 0;) {
    const Index node = order_.empty() ? position : order_[position];
    int64_t ahead = 0;
    for (const Index next : successors(node)) {
      ahead = std::max(ahead, costs[next]);
    }
    costs[node] += std::min(ahead, kMaxCost - costs[node]);
  }
}

std::vector<Index> GraphPlan::LongestPath(std::vector<int64_t> costs) const {
  SumAlongPaths(costs);
  std::vector<Index> path;
  for (std::span<const Index> choices = roots_; !choices.empty();) {
    const Index best = *std::ranges::max_element(
        choices, {}, [&costs](Index node) { return costs[node]; });
    if (costs[best] == 0) break;
    path.push_back(best);
    choices = successors(best);
  }
  return path;
}

}  // namespace drover::flow_internal
