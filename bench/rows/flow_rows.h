// The rows about graphs and pipelines. A contender is a type with:
//
//   explicit Flow(int threads);
//
//   // Builds a graph with that shape, in which node `i` calls `body(i)`.
//   void Build(const Shape& shape, auto body);
//   void Run();
//
//   // Passes the numbers below `items` through a serial `first`, a parallel
//   // `middle` and an ordered `last`, with at most kItemsInFlight at once.
//   void Pipe(int64_t items, auto first, auto middle, auto last);

#ifndef DROVER_BENCH_ROWS_FLOW_ROWS_H_
#define DROVER_BENCH_ROWS_FLOW_ROWS_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"

namespace drover::bench {

inline constexpr int kItemsInFlight = 8;

struct Shape {
  size_t nodes;
  // Node 0 is the only root, and each edge goes to a higher index.
  std::vector<std::pair<size_t, size_t>> edges = {};
};

inline Shape ChainShape(size_t nodes) {
  Shape shape = {nodes};
  for (size_t i = 1; i < nodes; ++i) shape.edges.emplace_back(i - 1, i);
  return shape;
}

// A square, in which each node follows those to its left and above it.
inline Shape WavefrontShape(size_t nodes) {
  const auto side = static_cast<size_t>(std::sqrt(nodes));
  Shape shape = {side * side};
  for (size_t i = 0; i < shape.nodes; ++i) {
    if (i % side > 0) shape.edges.emplace_back(i - 1, i);
    if (i >= side) shape.edges.emplace_back(i - side, i);
  }
  return shape;
}

// Each node follows up to two earlier ones.
inline Shape RandomShape(size_t nodes) {
  std::mt19937 random(1);
  Shape shape = {nodes};
  for (size_t i = 1; i < nodes; ++i) {
    const size_t one = random() % i;
    const size_t other = random() % i;
    shape.edges.emplace_back(one, i);
    if (other != one) shape.edges.emplace_back(other, i);
  }
  return shape;
}

// Each node counts its runs. With `kAgain`, only later runs are timed.
template <class Flow, Shape (*kMakeShape)(size_t), bool kAgain, int kSteps = 0>
Figure GraphRow(const Config& config) {
  const Shape shape = kMakeShape(
      static_cast<size_t>(config.Scaled(kSteps > 0 ? 10'000 : 100'000)));
  std::vector<int64_t> runs(shape.nodes);
  const auto body = [counts = runs.data()](size_t node) {
    if (kSteps > 0) Opaque(Churn(node, kSteps));
    ++counts[node];
  };
  Flow flow(config.threads);
  flow.Build(ChainShape(2), [](size_t /*node*/) {});
  flow.Run();

  Stopwatch watch;
  flow.Build(shape, body);
  flow.Run();
  const int64_t later_runs = kAgain ? 5 : 0;
  if (kAgain) watch = {};
  for (int64_t i = 0; i < later_runs; ++i) flow.Run();
  const auto nodes = static_cast<int64_t>(shape.nodes);
  const double nanos =
      watch.nanos() / static_cast<double>(nodes * (kAgain ? later_runs : 1));
  return Checked(nanos, std::reduce(runs.begin(), runs.end()),
                 nodes * (1 + later_runs));
}

// About a microsecond of Churn.
inline constexpr int kMicrosecondOfSteps = 750;

// The middle stage takes a microsecond, and the others `kOuterSteps`.
template <class Flow, int kOuterSteps>
Figure PipelineRow(const Config& config) {
  const auto first = [](int64_t item) {
    return Churn(static_cast<uint64_t>(item), kOuterSteps);
  };
  const auto middle = [](uint64_t item) {
    return Churn(item, kMicrosecondOfSteps);
  };
  // The hash depends on the order of the items.
  alignas(128) uint64_t hash = 0;
  const auto last = [&hash](uint64_t item) {
    hash = hash * 31 + Churn(item, kOuterSteps);
  };
  const int64_t items = config.Scaled(20'000);
  for (int64_t i = 0; i < items; ++i) last(middle(first(i)));
  const auto expected = static_cast<int64_t>(hash);

  Flow flow(config.threads);
  flow.Pipe(100, first, middle, last);
  hash = 0;
  const Stopwatch watch;
  flow.Pipe(items, first, middle, last);
  return Checked(watch.nanos() / static_cast<double>(items),
                 static_cast<int64_t>(hash), expected);
}

// A contender here needs no Pipe, and only one Run for each Build.
template <class Flow>
bool EnterFuturesWavefront(const std::string& name, Side side) {
  Entries().push_back(
      {"futures_wavefront", name, side, GraphRow<Flow, WavefrontShape, false>});
  return true;
}

template <class Flow>
bool EnterFlow(const std::string& name, Side side) {
  Entries().insert(
      Entries().end(),
      {{"graph_wavefront", name, side, GraphRow<Flow, WavefrontShape, false>},
       {"graph_chain", name, side, GraphRow<Flow, ChainShape, false>},
       {"graph_random", name, side, GraphRow<Flow, RandomShape, false>},
       {"rerun_wavefront", name, side, GraphRow<Flow, WavefrontShape, true>},
       {"rerun_chain", name, side, GraphRow<Flow, ChainShape, true>},
       {"rerun_random", name, side, GraphRow<Flow, RandomShape, true>},
       {"rerun_random_1us", name, side,
        GraphRow<Flow, RandomShape, true, kMicrosecondOfSteps>},
       {"pipeline", name, side, PipelineRow<Flow, 0>},
       {"pipeline_even", name, side, PipelineRow<Flow, kMicrosecondOfSteps>}});
  return true;
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_FLOW_ROWS_H_
