// Tasks with dependencies between them, built once and run any number of times.
//
//   drover::TaskGraph graph;
//   drover::TaskGraph::Node compile = graph.Add("compile", Compile);
//   drover::TaskGraph::Node link = graph.Add("link", Link);
//   graph.AddEdge(compile, link);
//   absl::Status built = graph.Run(pool).Get();
//
// A node starts once all the nodes before it have succeeded, and sees what they
// wrote. A run is one job of its executor, and allocates nothing for each node.
//
// A graph is thread-compatible. A run that is under way does not count as a
// use: the graph may be changed or destroyed meanwhile, and the run goes on
// with the nodes and edges that it began with.

#ifndef DROVER_FLOW_TASK_GRAPH_H_
#define DROVER_FLOW_TASK_GRAPH_H_

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/flow/graph_options.h"  // IWYU pragma: export
#include "drover/flow/internal/graph_data.h"
#include "drover/flow/internal/graph_run.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/parallel_job.h"

namespace drover {

struct GraphTimes {
  struct Span {
    absl::Duration start;  // From the start of the run.
    absl::Duration duration;
  };

  // By GraphNode::index(). A node that did not run has zeros.
  std::vector<Span> nodes;

  // The chain of nodes whose durations have the greatest sum, from first to
  // last. No number of threads could make the run shorter than that sum.
  std::vector<GraphNode> critical_path;
};

class TaskGraph {
 public:
  using Node = GraphNode;
  using Kind = GraphKind;

  // The most nodes, and the most edges, that a graph can have.
  static constexpr int64_t kMaxSize = int64_t{1} << 31;

  TaskGraph();

  // A graph that has been moved from may only be assigned to or destroyed.
  TaskGraph(TaskGraph&&) noexcept = default;
  TaskGraph& operator=(TaskGraph&&) noexcept = default;

  // Adds a node that calls `f` in each run. `f` is anything that Submit takes.
  // If it returns a future, the node lasts until that is ready, and holds no
  // thread meanwhile. A value that it gives is dropped.
  template <class F>
  Node Add(std::string name, F&& f, const NodeOptions& options = {}) {
    static_assert(extension::TaskBody<std::decay_t<F>>,
                  "a node needs a callable that takes nothing or a "
                  "std::stop_token");
    return AddBody(std::move(name), flow_internal::MakeBody(std::forward<F>(f)),
                   options);
  }

  // Makes `after` wait for `before`.
  void AddEdge(Node before, Node after);

  // Returns a new kind of node, of which at most `limit` run at once.
  Kind AddKind(int64_t limit);

  // Runs every node. The first error cancels the rest, unless `keep_going`, and
  // is the result, with the node's name before its message. Later errors go to
  // the executor's error handler. The future is ready only once every node that
  // started has ended, even if it is cancelled.
  //
  // Nothing runs, and the result says why, if the graph has a cycle or was
  // given a bad argument (kInvalidArgument), or if its previous run has not
  // ended (kFailedPrecondition).
  Future<void> Run(const Executor& executor, GraphOptions options = {});

  int64_t size() const;

  // These are empty and kNotRun for a node of another graph.
  const std::string& name(Node node) const;

  // What became of `node` in the latest run. It is kNotRun until that has
  // ended.
  NodeState state(Node node) const;

  // The times of the latest run, which must have recorded them and have ended.
  absl::StatusOr<GraphTimes> Times() const;

  // The graph in Graphviz's DOT language, with what is known of the latest run:
  // the times, the critical path and the nodes that failed.
  std::string ToDot() const;

 private:
  Node AddBody(std::string&& name, flow_internal::NodeBody&& body,
               const NodeOptions& options);

  template <class Tag>
  bool Owns(flow_internal::Handle<Tag> handle) const {
    return handle.graph_ == id_;
  }

  uint32_t id_;
  // A run shares this.
  std::shared_ptr<flow_internal::GraphData> data_;
};

}  // namespace drover

#endif  // DROVER_FLOW_TASK_GRAPH_H_
