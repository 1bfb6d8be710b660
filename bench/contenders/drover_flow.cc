#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "bench/rows/flow_rows.h"
#include "drover/drover.h"

namespace drover::bench {
namespace {

// The rows check the results, so the statuses can be ignored.
template <class P>
class Flow {
 public:
  explicit Flow(int threads) : pool_(threads) {}

  void Build(const Shape& shape, auto body) {
    graph_ = TaskGraph();
    std::vector<TaskGraph::Node> nodes;
    nodes.reserve(shape.nodes);
    for (size_t i = 0; i < shape.nodes; ++i) {
      nodes.push_back(graph_.Add({}, [body, i] { body(i); }));
    }
    for (const auto& [before, after] : shape.edges) {
      graph_.AddEdge(nodes[before], nodes[after]);
    }
  }

  void Run() { graph_.Run(pool_).Get().IgnoreError(); }

  void Pipe(int64_t items, auto first, auto middle, auto last) {
    const auto source = [=, next = int64_t{0}]() mutable {
      return next < items ? std::optional(first(next++)) : std::nullopt;
    };
    RunPipeline(pool_, {.max_in_flight = kItemsInFlight}, source,
                Parallel(middle), InOrder(last))
        .Get()
        .IgnoreError();
  }

 private:
  P pool_;
  TaskGraph graph_;
};

// A future for each node. The shape's edges must be in the order of their ends,
// with at most two for each.
class Futures {
 public:
  explicit Futures(int threads) : pool_(threads) {}

  void Build(const Shape& shape, auto body) {
    nodes_.clear();
    nodes_.reserve(shape.nodes);
    nodes_.push_back(pool_.Submit([body] { body(0); }).Share());
    for (auto edge = shape.edges.begin(); edge != shape.edges.end(); ++edge) {
      const auto [input, i] = *edge;
      const auto run = [body, node = i](auto&&... /*inputs*/) { body(node); };
      const bool has_two = edge + 1 != shape.edges.end() && edge[1].second == i;
      nodes_.push_back((has_two
                            ? WhenAll(nodes_[input], nodes_[(++edge)->first])
                                  .Then(pool_, run)
                            : nodes_[input].GetFuture().Then(pool_, run))
                           .Share());
    }
  }

  void Run() { nodes_.back().Get().IgnoreError(); }

 private:
  WorkStealingPool<> pool_;
  // As the peer's nodes are, these are destroyed after the timing.
  std::vector<SharedFuture<void>> nodes_;
};

const bool kEntered[] = {
    EnterFuturesWavefront<Futures>("stealing", Side::kDrover),
    EnterFlow<Flow<FixedPool<>>>("fixed", Side::kDrover),
    EnterFlow<Flow<WorkStealingPool<>>>("stealing", Side::kDrover),
};

}  // namespace
}  // namespace drover::bench
